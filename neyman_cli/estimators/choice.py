"""Which estimator is primary, and which are shown beside it: a match of their needs with what the sample has."""

from collections.abc import Sequence
from typing import NamedTuple

from neyman_cli.core.errors import NeymanError, check_choice
from neyman_cli.estimators.estimator import COVARIATES, Estimator
from neyman_cli.estimators.registry import ESTIMATORS
from neyman_cli.estimators.sample import Sample


class Choice(NamedTuple):
    primary: Estimator
    reason: str
    beside: tuple[Estimator, ...] = ()
    notes: tuple[str, ...] = ()


def choose(sample: Sample, named: Sequence[str] = ()) -> Choice:
    """A named estimator becomes primary only if it suits the design."""
    default = _default(sample)
    if not named:
        return default
    asked = [_usable(name, sample) for name in dict.fromkeys(named)]
    suited = [each for each in asked if each.suits.intersection(sample.trial.assigned) and not each.misleads(sample)]
    if suited and default.primary not in suited:
        return Choice(suited[0], "It was asked for, and it suits the design.", _without(asked, suited[0]))
    note = f"{default.primary.name} stays primary: {' and '.join(named)} can mislead on this design."
    return default._replace(beside=_without(asked, default.primary), notes=() if suited else (note,))


def _default(sample: Sample) -> Choice:
    trial = sample.trial
    volunteers = [each for each in ESTIMATORS.values() if each.volunteers and trial.assigned[0] in each.suits]
    able = [each for each in volunteers if not _lack(each, sample)]
    # Where none is able, the plainest still names the cause for each contrast.
    plain = next(each for each in [*able, *volunteers] if COVARIATES not in each.needs)
    primary = able[0] if able else plain
    informing = [each for each in ESTIMATORS.values() if not _lack(each, sample) and each.informs(sample)]
    reason = " ".join(filter(None, [trial.reason, primary.reason]))
    return Choice(primary, reason, _without([plain, *informing], primary))


def _usable(name: str, sample: Sample) -> Estimator:
    check_choice("estimator", name, ESTIMATORS)
    if lack := _lack(ESTIMATORS[name], sample):
        raise NeymanError(f"The estimator {name} cannot be used on {sample.name}: {lack}")
    return ESTIMATORS[name]


def _lack(estimator: Estimator, sample: Sample) -> str | None:
    return next((lack.format(design=sample.trial.design) for met, lack in estimator.needs if not met(sample)), None)


def _without(estimators: Sequence[Estimator], left_out: Estimator) -> tuple[Estimator, ...]:
    return tuple(each for each in estimators if each is not left_out)
