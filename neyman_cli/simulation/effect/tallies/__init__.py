"""The running sums that a simulated run keeps for each estimator."""
