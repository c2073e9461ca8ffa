"""The same jobs done by other means: `python peers.py JOB ARGUMENTS`. Each imports only what it needs."""

import sys


def numpy_clip_ogd(file, runs):
    """Clip-OGD with Horvitz-Thompson and its variance bound, vectorised across as many runs as fit the cache."""
    import numpy as np

    y0, y1 = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)
    units, rng, results = len(y0), np.random.default_rng(0), []
    step, decay = units**-0.5, 1 / np.sqrt(5 * np.log(units))
    for size in np.diff([*range(0, int(runs), 10_000), int(runs)]):
        p = np.full(size, 0.5)
        gradient, total, moment0, moment1 = np.zeros((4, size))
        for t in range(units):
            margin = 0.5 * (t + 1) ** -decay
            p = np.clip(p - step * gradient, margin, 1 - margin)
            treated = rng.random(size) < p
            signed, q = np.where(treated, y1[t], -y0[t]), np.where(treated, p, 1 - p)
            score = signed / q
            moment = signed * score
            gradient = -score * np.abs(score) / q
            total += score
            moment1 += moment * treated
            moment0 += moment * ~treated
        results.append([total / units, 4 * np.sqrt(moment0 * moment1) / units**2])
    estimates, bounds = np.concatenate(results, axis=1)
    print(units * estimates.var(), bounds.mean())


def tea_tasting(file):
    import polars
    import tea_tasting

    experiment = tea_tasting.Experiment(outcome=tea_tasting.Mean("outcome"), variant="arm")
    print(experiment.analyze(polars.scan_csv(file), control="control"))


def pandas_copy(file, written, output):
    """Read the input, and write a table like the one that `impute` wrote, with no work between."""
    import pandas as pd

    table = pd.read_csv(file)
    with open(written, encoding="utf-8") as stream:
        header = stream.readline().strip().split(",")
    columns = table["unit"], table["outcome"], table["outcome"].to_numpy()[::-1], table["arm"]
    pd.DataFrame(dict(zip(header, columns, strict=True))).to_csv(output, index=False)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
