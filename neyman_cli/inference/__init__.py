"""From estimates to variances, intervals and tests."""
