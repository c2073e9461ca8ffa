"""Simulated searches for the best arm, and the training of a policy on them."""

from neyman_cli.simulation.best_arm.comparison import simulate_best_arm
from neyman_cli.simulation.best_arm.trainer import train

__all__ = ["simulate_best_arm", "train"]
