"""`audit`: replay every probability and every draw from the files alone."""

from pathlib import Path

from neyman_cli.commands.command import command
from neyman_cli.core.files import ASSIGNMENTS_FILE
from neyman_cli.live.folder import open_folder
from neyman_cli.live.plan import DamageError, this_release
from neyman_cli.live.replay import Replay, differing_arm, differing_probabilities
from neyman_cli.live.rows import Assignment
from neyman_cli.options.live import AuditOptions
from neyman_cli.results.live import AuditFinding, AuditResult

# The last bits of a power differ between platforms, and a solver stops where its steps have become small.
DESIGN_TOLERANCE = 1e-9
POLICY_TOLERANCE = 1e-4


@command(AuditOptions)
def audit(options: AuditOptions) -> AuditResult:
    """Replay the experiment. The first row that differs is named in `failures`.

    Example:
        neyman.audit("trial").failures
    """
    finding = AuditFinding()
    notes: list[str] = []
    failures, replay = [], None
    try:
        with open_folder(options.folder) as opened:
            replay = opened.replay()
            for line, row in replay.steps():
                _check_row(replay, opened.path / ASSIGNMENTS_FILE, line, row, notes)
            notes += replay.notes() + opened.lost_rows(replay.ledger)
    except DamageError as damage:
        failures.append(str(damage))
        finding = AuditFinding(False, file=damage.path.name, line=damage.line, cause=damage.cause)
    if replay:
        finding.assignments, finding.entries = replay.ledger.assigned, replay.ledger.entries
    return AuditResult(options=options.recorded(), audit=[finding], notes=notes, failures=failures)


def _check_row(replay: Replay, path: Path, line: int, row: Assignment, notes: list[str]) -> None:
    ledger, plan = replay.ledger, replay.ledger.plan
    replayed, solved = ledger.next_probabilities(), plan.policy and ledger.opens_batch
    if replayed != row.probabilities:
        gap = max(abs(ours - stored) for ours, stored in zip(replayed, row.probabilities, strict=True))
        if solved and gap > POLICY_TOLERANCE and plan.made_with != this_release():
            notes.append(
                f"The split of batch {row.batch} differs by up to {gap:.2g} from what {this_release()} solves. The "
                f"experiment was made with {plan.made_with}, and the split's check shows that it has not been edited."
            )
        elif not gap <= (POLICY_TOLERANCE if solved else DESIGN_TOLERANCE):
            raise DamageError(path, line, differing_probabilities(row, replayed))
    drawn = ledger.secret.draw(row.position, row.probabilities)
    if drawn != row.arm:
        raise DamageError(path, line, differing_arm(row, drawn, plan.arms))
