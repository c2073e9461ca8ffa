"""The result of `train`."""

from neyman_cli.results.best_arm import PolicyChoice, PolicyRows, SimulatedSetting
from neyman_cli.results.result import Record, Result


class TrainAsked(Record):
    steps: int


class TrainedSetting(SimulatedSetting, kw_only=True):
    arms: int
    reps: int


class TrainResult(Result[TrainAsked], kw_only=True):
    command, main, asked_type = "train", "results", TrainAsked
    results: PolicyRows  # the trained policy last
    recommendation: PolicyChoice
    setting: TrainedSetting
