"""The balance table of a trial, with a test that respects its design."""

from dataclasses import replace

from neyman_cli.analysis.balance import arm_sizes, balance_test
from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import left_out
from neyman_cli.model.inferring import infer
from neyman_cli.model.randomization import shares_of
from neyman_cli.options.balance import BalanceOptions
from neyman_cli.results.balance import BalanceResult
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_log


@command(BalanceOptions)
def balance(options: BalanceOptions) -> BalanceResult:
    """Compare each arm with the control on baseline columns, and test all the differences together.

    Example:
        neyman.balance("trial.csv", covariates=["age", "region"])["joint"]["p_value"]
    """
    log = read_log(options.data, Columns.of(options), outcomes=False)
    design = infer(log)
    if not design.counts[0]:
        raise NeymanError(f"No row has the control, '{design.arms[0]}'. Choose another with --control.")
    if options.split:
        design = replace(design, shares=shares_of(options.split, design.arms))
    found = balance_test(design, log.balance | log.covariates, options.seed, log.unit)
    return BalanceResult(
        options=options.recorded() | log.columns,
        notes=[*log.notes, *design.notes, *left_out(log), *found.notes],
        balance=found.rows,
        joint=found.joint,
        arms=arm_sizes(design),
        control=design.arms[0],
        strata=len(set(design.strata.codes.tolist())) if design.strata else None,
        titles={name: log.titles[name] for name in log.balance | log.covariates if name in log.titles},
    )
