"""What an analysis measures in each arm: a mean, a ratio, a quantile, or the effect on compliers."""
