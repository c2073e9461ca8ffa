"""`train`: fit the `pg` policy to one problem, save it, and try it on fresh runs."""

import numpy as np
from msgspec.structs import asdict

from neyman_cli.commands.allocate import read_outcomes, recorded_options
from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import atomic_output
from neyman_cli.core.progress import progress_bar
from neyman_cli.core.seeds import generator
from neyman_cli.model.data import ArmSummary, BeliefTable, Log, left_out
from neyman_cli.options.train import TrainOptions
from neyman_cli.policies.evidence import Frame, from_table
from neyman_cli.policies.network import fit
from neyman_cli.policies.policy_file import Trained
from neyman_cli.policies.problem import batch_plan, plan_options
from neyman_cli.policies.registry import DEFAULT_POLICY, configure_policy
from neyman_cli.results.train import TrainedSetting, TrainResult
from neyman_cli.simulation.best_arm import settings
from neyman_cli.simulation.best_arm.comparison import run_policies, usual_reps
from neyman_cli.simulation.best_arm.experiments import Experiments
from neyman_cli.simulation.best_arm.summary import summarise
from neyman_cli.simulation.chunks import Runs
from neyman_cli.tables.experiments import read_beliefs

MAX_TRAINING_CELLS = 20_000  # batches x arms


@command(TrainOptions)
def train(options: TrainOptions) -> TrainResult:
    """Train a policy for a scenario, for beliefs, or for arms like those of a log, and write it to `output`.

    Example:
        neyman.train(beliefs="beliefs.csv", batches=4, batch_size=400, output="policy.json")
    """
    settings.check_sources(options, options.data is not None)
    options.refuse("control", because="a trained policy treats all arms alike")
    if options.data is not None and options.beliefs is not None:
        raise NeymanError("A policy is trained on one prior. Give either a data file or --beliefs.")
    table = read_outcomes(options)
    sizes = batch_plan(options.batches, options.batch_size, options.batch_sizes, settings.usual_plan(table))
    prior = _prior_of(table) if table else None if options.beliefs is None else read_beliefs(options.beliefs)
    setting = settings.choose(options, None, prior, sizes, options.minimize)
    problem = setting.problem(sizes, options)
    if problem.arms * len(sizes) > MAX_TRAINING_CELLS:
        raise NeymanError(f"To train, batches times arms can be at most {MAX_TRAINING_CELLS:,}. Use rho-plus instead.")

    with atomic_output(options.output) as draft, progress_bar("Training", options.steps) as advance:
        trained = Trained.of(fit(problem, options.steps, generator(options.seed, "training"), advance), problem)
        draft.write_text(trained.to_json(), encoding="utf-8")
    policies = [configure_policy(name, problem) for name in ("uniform", "thompson", DEFAULT_POLICY)]
    policies.append(configure_policy("pg", problem, trained=trained))
    policies[-1].text = f"pg:file={options.output}"
    reps = usual_reps(len(policies), problem)
    tally = run_policies(Experiments(policies, setting.world, options.seed), Runs(), reps)
    tried = summarise(tally, policies, setting)
    recorded = recorded_options(options, table, "output", "beliefs", "objective", "minimize", "steps", "seed")
    recorded.pop("control", None)
    return TrainResult(
        options={**recorded, **setting.options, **plan_options(sizes), "floor": problem.floor},
        notes=prior.notes if prior else [],
        results=tried.results,
        recommendation=tried.recommendation,
        setting=TrainedSetting(**asdict(tried.setting), arms=problem.arms, reps=reps),
    )


def _prior_of(table: Log | ArmSummary) -> BeliefTable:
    """Arms that are not yet told apart, with the noise and the spread of means that the table shows."""
    arms = len(table.arms)
    evidence = from_table(table, np.arange(arms), Frame(arms, minimize=False))
    posterior, unit = settings.learned(table, evidence.history), evidence.scale.unit
    sd, noise_sd = np.full(arms, np.sqrt(posterior.prior_variance[0])), np.sqrt(posterior.beliefs.noise[0])
    return BeliefTable(
        arms=table.arms,
        mean=np.zeros(arms),
        sd=unit * sd,
        noise_sd=unit * noise_sd,
        notes=table.notes + left_out(table),
    )
