"""Compiled kernels, random streams and summaries. `goals.simulate` is the entry."""
