"""Estimators: arrays or running sums in, an Estimate out. Arms lie along the last axis, the control first."""
