"""A trained policy, and how it did on runs that it was not trained on."""

from neyman_cli.reporting.document import Document
from neyman_cli.reporting.views.best_arm import policy_table, units_in_batches
from neyman_cli.results.train import TrainResult


def describe(result: TrainResult) -> Document:
    setting, options, trained = result.setting, result.asked, result.results[-1].policy
    advice = result.recommendation
    if advice.policy == trained:
        verdict = "it did best of these policies"
    elif trained in advice.level_with:
        verdict = f"it was level with {advice.policy}, which needs no training"
    else:
        verdict = f"{advice.policy} was the better choice, and needs no training"
    return Document(
        title="Trained policy",
        finding=[
            f"Trained a policy for {setting.arms:,} arms and {units_in_batches(setting.batch_sizes)}. "
            f"On {setting.reps:,} fresh runs {verdict}."
        ],
        tables=[policy_table(result.results, setting)],
        method=[
            f"A small network took {options.steps:,} steps along the pathwise policy gradient, on experiments in "
            f"the normal limit. It was then tried on runs of its own. {setting.truth}"
        ],
        conclusion=f"Use it with --policy {trained}",
    )
