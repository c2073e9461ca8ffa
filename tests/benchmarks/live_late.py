"""How often `status` shows a win where one arm's units only convert sooner, and how wide its interval is.

    python tests/benchmarks/live_late.py [--reps 100]

Units arrive in daily rosters for 14 days, and 10% of each arm convert: within a day in one arm and within a week in the
other. A non-conversion is known after a week. Then `status` is read daily, and any clear effect is a false alarm.
"""

import argparse
import tempfile
from unittest.mock import patch

import numpy as np
import pandas as pd

import neyman_cli as api

DAYS, DAILY, DAY = 14, 300, 86400


def run(seed, window):
    """Whether any look was a false alarm, and the last width: of `status`, then of all recorded outcomes."""
    rng, units, rows = np.random.default_rng(seed), pd.DataFrame(), ([], [])
    with tempfile.TemporaryDirectory() as folder, patch("neyman_cli.live.folder.clock", lambda: day * DAY):
        day, waiting = 0, {"window": "7d", "default_outcome": 0} if window else {}
        api.init(folder, arms=["control", "urgent"], units=DAYS * DAILY, split=[1, 1], seed=seed, **waiting)
        for day in range(DAYS):
            new = api.assign(folder, from_=pd.DataFrame({"unit": range(day * DAILY, (day + 1) * DAILY)})).to_frame()
            new["outcome"] = rng.random(DAILY) < 0.1
            delay = np.where(new["outcome"], rng.integers(0, np.where(new["arm"] == "urgent", 1, 8)), 7)
            units = pd.concat([units, new.assign(known=day + delay)])
            api.record(folder, from_=units.loc[units["known"] == day, ["unit", "outcome"]])
            if day >= 7:
                seen = units.loc[units["known"] <= day, ["arm", "outcome"]]
                rows[0].extend(api.status(folder)["estimates"])
                rows[1].append(api.analyze(seen, sequential=True, planned_units=DAYS * DAILY).rows[0])
    alarms = [any(not row["ci_low"] < 0 < row["ci_high"] for row in each) for each in rows]
    return [[alarm, each[-1]["ci_high"] - each[-1]["ci_low"]] for alarm, each in zip(alarms, rows, strict=True)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--reps", type=int, default=100)
    reps = parser.parse_args().reps
    plain, windowed = (np.mean([run(seed, window) for seed in range(reps)], axis=0) for window in (False, True))
    print(f"{'':26}{'false alarms':>14}{'last width':>12}")
    for name, (alarms, width) in {
        "every recorded outcome": plain[1],
        "status": plain[0],
        "status with a window": windowed[0],
    }.items():
        print(f"{name:26}{alarms:14.1%}{width:12.3f}")


if __name__ == "__main__":
    main()
