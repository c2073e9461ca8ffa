"""Power and sample size, before an experiment starts."""
