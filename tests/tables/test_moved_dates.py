"""A date that the treatment moved is no batch, even under a name that does not say so."""

import numpy as np
import pandas as pd
import pytest

from neyman_cli import NeymanError, analyze


def test_a_plain_date_that_shifts_with_an_even_split_is_asked_about():
    rng = np.random.default_rng(0)
    arm = rng.integers(0, 2, 4000)
    active = rng.poisson(3 + arm)
    date = pd.Timestamp("2026-01-01") + pd.to_timedelta(active, "D")
    log = pd.DataFrame({"arm": arm, "outcome": active + rng.normal(size=4000), "date": date})
    with pytest.raises(NeymanError, match=r"--batch date.*--batch none"):
        analyze(log)
    assert analyze(log, batch="none").rows[0]["estimate"] == pytest.approx(1, abs=0.2)
