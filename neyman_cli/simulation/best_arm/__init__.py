"""Simulated searches for the best arm."""
