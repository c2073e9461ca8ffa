"""A quick slice of the coverage study: the cells that break the usual intervals."""

import pytest

from interval_coverage import study

RUNS = 400
MONTE_CARLO_SLACK = 2 * (0.95 * 0.05 / RUNS) ** 0.5


@pytest.mark.parametrize(
    ("design", "outcome"),
    [
        ("10/90", "1% rates"),
        ("guarded", "revenue"),
        ("clip-ogd", "mean 100"),
        ("thompson", "drift"),
        ("rho-plus", "no effect"),
    ],
)
def test_the_default_interval_covers(design, outcome):
    cell = study(design, outcome, RUNS)
    assert min(cell.coverage, cell.winner) >= 0.94 - MONTE_CARLO_SLACK
    assert cell.ever_missed <= 0.05 + MONTE_CARLO_SLACK
    assert cell.withheld == 0
