"""From the options of `init` to a plan that can run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neyman_cli.core.errors import NeymanError, check_choice, check_range
from neyman_cli.core.outcomes import Outcome, parse_outcome
from neyman_cli.core.specs import split_list
from neyman_cli.designs.problem import TwoArmProblem
from neyman_cli.designs.registry import configure_design, parse_design
from neyman_cli.live.arms import MAX_LABEL_LENGTH, check_arms, control_first
from neyman_cli.live.batches import request_for
from neyman_cli.live.cells import NEVER, assignments_layout, outcomes_layout
from neyman_cli.live.inputs import check_text, check_usable, clean_outcome
from neyman_cli.live.plan import MAX_BATCHES_OPENED, LivePlan, spelled_out, this_release
from neyman_cli.model.randomization import shares_of
from neyman_cli.options.live import InitOptions
from neyman_cli.policies import policy_file
from neyman_cli.policies.evidence import find_control, in_order
from neyman_cli.policies.problem import batch_plan
from neyman_cli.policies.registry import DEFAULT_POLICY, POLICIES, parse_policy
from neyman_cli.policies.split import check_request, default_floor, least_shares
from neyman_cli.tables.columns import name_key
from neyman_cli.tables.experiments import read_beliefs

MAX_COLUMNS = 200
CATEGORY = ":as=category"
POLICY_OPTIONS = ("policy", "floor", "objective", "beliefs", "control_share")


def make_plan(options: InitOptions, notes: list[str]) -> LivePlan:
    labels = check_arms(options.arms)
    order = control_first(labels, options.control, notes)
    plan = LivePlan(tuple(labels[arm] for arm in order), 0, made_with=this_release())
    plan = _with_outcomes(_with_groups(_with_size(plan, options), options), options)
    _check_names(plan)
    if len(options.given("design", "policy", "split")) > 1:
        raise NeymanError("Give only one of --design, --policy and --split.")
    if plan.batch_sizes and not options.design and not options.split:
        return _with_policy(plan, options, find_control(labels, options.control) is not None, notes)
    options.refuse(
        *POLICY_OPTIONS, because="only a batch policy has these. Give --batch-sizes, and no --design or --split"
    )
    if options.design or (len(labels) == 2 and not options.split and not plan.grouped_by):
        return _with_design(plan, options.design or "guarded")
    shares = shares_of(options.split or [1] * len(labels), labels).tolist()
    return plan._replace(split=tuple(shares[arm] for arm in order))


def _with_size(plan: LivePlan, options: InitOptions) -> LivePlan:
    units, sizes = options.units, tuple[int, ...]()
    if options.given("batch_sizes", "batches", "batch_size"):
        if not options.batch_sizes and None in (options.batches, options.batch_size):
            raise NeymanError("Give both --batches and --batch-size, or list the sizes with --batch-sizes.")
        sizes = batch_plan(options.batches, options.batch_size, options.batch_sizes, default=(1, 1))
        if units not in (None, sum(sizes)):
            raise NeymanError(f"--units is {units:,}, but the batches hold {sum(sizes):,}. Leave --units out.")
        check_range("The number of batches", len(sizes), high=MAX_BATCHES_OPENED)
        units = sum(sizes)
    if units is None:
        raise NeymanError("Give the planned size, with --units or --batch-sizes. `neyman plan` helps to choose it.")
    if units > plan.most_units:
        raise NeymanError(
            f"A folder with {len(plan.arms):,} arms holds at most {plan.most_units:,} units, not {units:,}. Plan fewer."
        )
    return plan._replace(units=units, batch_sizes=sizes)


def _with_groups(plan: LivePlan, options: InitOptions) -> LivePlan:
    block, asked = _listed(options.block), _listed(options.balance)
    balance = tuple(dict.fromkeys(name.removesuffix(CATEGORY) for name in asked))
    plan = plan._replace(
        block=tuple(name.removesuffix(CATEGORY) for name in block),
        cluster=options.cluster,
        balance=balance,
        categories=tuple(name for name in balance if name + CATEGORY in asked),
    )
    if plan.cluster in plan.block:
        raise NeymanError(
            f"'{plan.cluster}' cannot be both a block, which holds every arm, and a cluster, which gets one."
        )
    return plan


def _with_outcomes(plan: LivePlan, options: InitOptions) -> LivePlan:
    asked = [parse_outcome(text) for text in _listed(options.outcome)] or [Outcome("outcome")]
    minimize = asked[0].lower_is_better(options.minimize)
    if minimize != options.minimize:  # the plan's direction is that of the first outcome, and the others keep theirs
        asked = [replace(each, better=each.better or ("lower" if options.minimize else "higher")) for each in asked]
    if len({each.label for each in asked}) < len(asked):
        raise NeymanError("Two outcomes have the same name. Give one of them its own, as in COLUMN:name=LABEL.")
    measures = tuple(dict.fromkeys(name for each in asked for name in (each.column, each.per) if name))
    baselines = tuple(dict.fromkeys(name for each in asked for name in (each.baseline, each.baseline_per) if name))
    if options.window is None:
        options.refuse("default_outcome", because="it is for units that stay silent past a --window")
    defaults = {}
    for text in map(str, options.default_outcome):
        measure, _, value = text.rpartition("=")
        check_choice("outcome", measure or measures[0], measures)
        if (measure or measures[0]) in defaults or clean_outcome(value) == NEVER:
            raise NeymanError("Give --default-outcome one number for an outcome, as 0 for the first or as NAME=0.")
        defaults[measure or measures[0]] = clean_outcome(value)
    return plan._replace(
        measures=measures,
        baselines=baselines,
        outcomes=tuple(each.text for each in asked),
        minimize=minimize,
        window=int(options.window) if options.window else None,
        defaults=tuple(map(list, defaults.items())),
    )


def _check_names(plan: LivePlan) -> None:
    """Each column needs a name of its own, in the folder's files and in an export."""
    check_range("The number of outcomes and other columns", len(plan.measures) + len(plan.traits), high=MAX_COLUMNS)
    bare = plan._replace(batch_sizes=(1,), measures=(), block=(), cluster=None, balance=(), baselines=())
    own = ["block"] * (plan.block != ("block",)) + ["cluster"] * (plan.cluster != "cluster")
    taken = {name_key(name) for name in (*assignments_layout(bare), *outcomes_layout(bare), "check", *own)}
    for name in (*plan.measures, *plan.traits):
        check_text("A column's name", name, MAX_LABEL_LENGTH)
        if name_key(name) in taken or "=" in name:
            cause = "holds '='" if "=" in name else "is in use in the experiment's files"
            raise NeymanError(f"The name '{name}' {cause}. Give the column another name.")
        taken.add(name_key(name))


def _with_design(plan: LivePlan, design: str) -> LivePlan:
    spec = parse_design(design)
    plan = plan._replace(design=spelled_out(spec))
    if plan.learns_by_unit:
        configure_design(spec, TwoArmProblem(plan.units))
    elif spec.name != "guarded" or not plan.batch_sizes:
        raise NeymanError(
            f"The design {spec.name} is for two arms without blocks, clusters or balanced columns. Give fixed shares "
            "with --split, or --design guarded with --batch-sizes, so that each batch's split follows the spreads."
        )
    return plan


def _with_policy(plan: LivePlan, options: InitOptions, control_known: bool, notes: list[str]) -> LivePlan:
    """Fill in the policy's defaults, take in the files that it needs, and check that it can run."""
    spec, arms, first = parse_policy(options.policy or DEFAULT_POLICY), len(plan.arms), parse_outcome(plan.outcomes[0])
    if first.per or first.quantile:
        raise NeymanError(f"A policy seeks the best mean, and '{first.label}' is none. Put a plain --outcome first.")
    if plan.cluster and POLICIES[spec.name].needs_binary:
        raise NeymanError(
            f"{spec.name} takes only outcomes of 0 and 1, and a cluster counts with its mean. Try rho-plus."
        )
    floor, control_share = least_shares(spec.text, arms, plan.batch_sizes, options.floor, options.control_share)
    floor, objective = floor or default_floor(arms, plan.batch_sizes), "simple"
    if file := spec.values.pop("file", None):
        trained = policy_file.load(file)
        floor, objective = trained.floor, str(trained.objective)
        plan = plan._replace(trained_policy=trained.to_json())
        if not floor and options.floor is None:
            notes.append(f"{file} was trained with no floor, so an arm can be dropped for good. Train it with --floor.")
    if options.beliefs is not None:
        prior = in_order(read_beliefs(options.beliefs), plan.arms, "--arms")
        notes += prior.notes
        plan = plan._replace(prior=tuple(np.column_stack([prior.mean, prior.sd, prior.noise_sd]).tolist()))
    plan = plan._replace(
        policy=spelled_out(spec),
        floor=float(floor if options.floor is None else options.floor),
        objective=options.objective or objective,
        control_known=bool(control_known or options.control_share),
        control_share=control_share,
        binary=POLICIES[spec.name].needs_binary,
    )
    check_request(request_for(plan, plan.batch_sizes))
    check_usable(plan, [value for name, value in plan.defaults if name == plan.measures[0]])
    return plan


def _listed(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for text in texts for each in split_list(text)))
