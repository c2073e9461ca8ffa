"""How large an experiment may grow. Each row holds every arm's probability, and a replay holds every unit."""

MAX_ARMS = 1000
MAX_LABEL_LENGTH = 200
MAX_SEED_LENGTH = 1000
MAX_BATCHES_OPENED = 2000  # with those past the plan
MAX_PLANNED_UNITS = 10**12
MAX_UNITS = 10_000_000
MAX_PROBABILITIES = 100_000_000  # units x arms


def unit_limit(arms: int) -> int:
    return min(MAX_UNITS, MAX_PROBABILITIES // arms)
