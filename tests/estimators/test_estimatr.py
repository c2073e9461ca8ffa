"""Blocks, pairs, clusters and covariates, against the R package estimatr on the same synthetic trial."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from neyman_cli import analyze


def trial():
    """Made without a random generator, so that it is the same under every NumPy."""
    village = np.repeat(np.arange(48), 2 + np.arange(48) * 7 % 9)
    row = np.arange(len(village))
    x, w = np.sin(row * 1.7) * 3, np.cos(village * 2.3)
    region = np.array(["north", "south", "east"])[row * row % 7 % 3]
    by_village, by_unit, three = village % 2, row % 2, row * 5 % 11 % 3
    noise = np.tan(np.sin(row * row * 0.37) * 1.2) + np.sin(village * 5.1)
    y = x + 2 * w + (region == "east") + noise * (1 + by_village) + by_unit * (1 + x / 2) + by_village + three
    return pd.DataFrame(
        {
            "y": y,
            "x": x,
            "twice_x": 2 * x,
            "w": w,
            "region": region,
            "village": village,
            "district": village // 12,
            "twins": village // 2,
            "couple": row // 2,
            "by_village": by_village,
            "by_unit": by_unit,
            "three": three,
        }
    ).iloc[: len(row) // 2 * 2]


# The options, and the same call in R.
CASES = {
    "welch": ({"arm": "by_unit"}, "difference_in_means(y ~ by_unit, d)"),
    "blocks": ({"arm": "by_unit", "block": "district"}, "difference_in_means(y ~ by_unit, d, blocks = district)"),
    "pairs": ({"arm": "by_unit", "block": "couple"}, "difference_in_means(y ~ by_unit, d, blocks = couple)"),
    "clusters": (
        {"arm": "by_village", "cluster": "village"},
        "difference_in_means(y ~ by_village, d, clusters = village)",
    ),
    "blocked clusters": (
        {"arm": "by_village", "cluster": "village", "block": "district"},
        "difference_in_means(y ~ by_village, d, clusters = village, blocks = district)",
    ),
    "paired clusters": (
        {"arm": "by_village", "cluster": "village", "block": "twins"},
        "difference_in_means(y ~ by_village, d, clusters = village, blocks = twins)",
    ),
    "lin": ({"arm": "by_unit", "covariates": ["x", "region"]}, "lm_lin(y ~ by_unit, ~ x + region, d)"),
    "lin, collinear": ({"arm": "by_unit", "covariates": ["x", "twice_x"]}, "lm_lin(y ~ by_unit, ~ x, d)"),
    "lin, three arms": ({"arm": "three", "covariates": ["x", "w"]}, "lm_lin(y ~ factor(three), ~ x + w, d)"),
    "lin, clusters": (
        {"arm": "by_village", "cluster": "village", "covariates": ["x", "w", "region"]},
        "lm_lin(y ~ by_village, ~ x + w + region, d, clusters = village)",
    ),
    "lin, blocks": (
        {"arm": "by_unit", "block": "district", "covariates": ["x"]},
        "lm_lin(y ~ by_unit, ~ x + factor(district), d)",
    ),
    "lin, blocked clusters": (
        {"arm": "by_village", "cluster": "village", "block": "district", "covariates": ["x"]},
        "lm_lin(y ~ by_village, ~ x + factor(district), d, clusters = village)",
    ),
}
# The estimate, standard error and degrees of freedom that estimatr 1.0.6 gives for the first arm.
EXPECTED = {
    "welch": (1.45768553757, 0.484101208325, 279.82824804),
    "blocks": (1.45768553757, 0.486511762317, 280),
    "pairs": (1.45768553757, 0.457357710778, 143),
    "clusters": (0.763238067695, 0.610231073234, 38.3697774898),
    "blocked clusters": (0.715054748062, 0.661867739218, 40),
    "paired clusters": (0.771956452814, 0.628529512257, 23),
    "lin": (1.46195204909, 0.370232668381, 280),
    "lin, collinear": (1.46193423931, 0.372729140901, 284),
    "lin, three arms": (1.13041880467, 0.390347164351, 279),
    "lin, clusters": (0.6746635367, 0.470410739384, 36.2891105897),
    "lin, blocks": (1.46194190136, 0.372665363157, 278),
    "lin, blocked clusters": (0.531407799222, 0.658317477021, 32.1534601114),
}


def figures(frame, options):
    name = "lin" if "covariates" in options else "dim"
    row = next(row for row in analyze(frame, outcome="y", **options).rows if row["estimator"] == name)
    return row["estimate"], row["std_error"], row["df"]


@pytest.mark.parametrize("case", CASES)
def test_equals_estimatr(case):
    assert figures(trial(), CASES[case][0]) == approx(EXPECTED[case], rel=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_row_order_is_irrelevant(case):
    assert figures(trial().sample(frac=1, random_state=0), CASES[case][0]) == approx(EXPECTED[case], rel=1e-8)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("origin", "scale"), [(1e12, 1.0), (0.0, 1e-12)])
def test_precision_at_any_origin_and_scale(case, origin, scale):
    frame = trial().assign(y=lambda d: (d.y * 1024).round() / 1024, x=lambda d: (d.x * 1024).round() / 1024)
    frame["twice_x"] = 2 * frame.x
    estimate, error, df = figures(frame, CASES[case][0])
    moved = frame.assign(y=frame.y * scale + origin, x=frame.x * scale + origin)
    assert figures(moved, CASES[case][0]) == approx((estimate * scale, error * scale, df), rel=1e-9, abs=0)


def least_squares(frame, arm, columns, cluster=None, weights=None):
    """CR2 and Bell and McCaffrey's df for the first arm, from their definitions with whole matrices."""
    root = np.ones(len(frame)) if weights is None else np.sqrt(frame[weights].to_numpy())
    terms = pd.get_dummies(
        frame[[arm, *columns]].astype({name: str for name in (arm, "district") if name in (arm, *columns)}),
        drop_first=True,
        dtype=float,
    )
    x, y = np.column_stack([terms, np.ones(len(frame))]) * root[:, None], frame.y.to_numpy() * root
    pull, leftover = np.linalg.pinv(x)[terms.columns.get_loc(f"{arm}_1")], np.eye(len(y)) - x @ np.linalg.pinv(x)
    parts = []
    for rows in frame.groupby(cluster or frame.index).indices.values():
        values, vectors = np.linalg.eigh(leftover[np.ix_(rows, rows)])
        parts.append(leftover[:, rows] @ (vectors / np.sqrt(values)) @ vectors.T @ pull[rows])
    parts = np.array(parts)
    df = np.trace(parts @ parts.T) ** 2 / ((parts @ parts.T) ** 2).sum() if cluster else len(y) - x.shape[1]
    return pull @ y, np.linalg.norm(parts @ y), df


@pytest.mark.parametrize(
    "options",
    [
        {"arm": "three"},
        {"arm": "three", "block": "district"},
        {"arm": "by_unit", "weights": "heft"},
        {"arm": "by_village", "cluster": "village", "block": "district"},
        {"arm": "three", "cluster": "village"},
    ],
)
def test_ols_is_one_regression_with_robust_errors(options):
    frame = trial().assign(heft=lambda d: 1.5 + d.w)
    row = analyze(frame, outcome="y", covariates=["x", "region"], estimator="ols", **options).rows[0]
    columns = ["x", "region", *(["district"] if "block" in options else [])]
    expected = least_squares(frame, options["arm"], columns, options.get("cluster"), options.get("weights"))
    assert (row["estimate"], row["std_error"], row["df"]) == approx(expected)
    assert 1 <= (row["ci_high"] - row["estimate"]) / 1.96 / row["std_error"] < 1.2


def test_clusters_within_which_arms_vary_get_cr2():
    row = analyze(trial(), outcome="y", arm="by_unit", cluster="village").rows[0]
    estimate, error, df = least_squares(trial(), "by_unit", [], "village")
    assert (row["estimate"], row["std_error"], row["clusters"]) == approx((estimate, error, 48))
    assert row["df"] == approx(df, rel=0.05)


def test_covariates_in_pairs_are_a_regression_on_the_differences():
    frame = trial().assign(v=lambda d: np.cos(d.index * 0.9))
    gaps = frame.groupby("couple")[["y", "x", "v"]].diff().dropna()
    x = np.column_stack([np.ones(len(gaps)), gaps.x, gaps.v])
    pull, hat = np.linalg.pinv(x)[0], x @ np.linalg.pinv(x)
    error = np.sqrt((pull**2 * (gaps.y - hat @ gaps.y) ** 2 / (1 - hat.diagonal())).sum())
    found = figures(frame, {"arm": "by_unit", "block": "couple", "covariates": ["x", "v"]})
    assert found == approx((pull @ gaps.y, error, len(gaps) - 3))
