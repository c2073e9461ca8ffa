"""Simulated trials that estimate an effect."""
