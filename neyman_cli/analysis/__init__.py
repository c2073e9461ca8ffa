"""A whole analysis: estimates, checks and verdicts."""
