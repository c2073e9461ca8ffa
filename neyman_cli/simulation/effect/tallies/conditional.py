"""The variance that one unit adds, given the past. Its mean over runs is far steadier than the estimates' variance."""


def added_variance(y0: float, y1: float, p: float) -> float:
    """y1^2/p + y0^2/(1-p) - (y1 - y0)^2, in a form where nothing cancels."""
    blend = y1 + p * (y0 - y1)
    return blend * blend * (1.0 / (p * (1.0 - p)))
