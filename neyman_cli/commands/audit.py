"""`audit`: replay every probability and every draw from the files alone."""

from neyman_cli.commands.command import command
from neyman_cli.live.folder import clock, open_folder
from neyman_cli.live.plan import DamageError
from neyman_cli.live.replay import Replay
from neyman_cli.options.live import AuditOptions
from neyman_cli.results.live import AuditFinding, AuditResult


@command(AuditOptions)
def audit(options: AuditOptions) -> AuditResult:
    """Replay the experiment. The first row that differs is named in `failures`.

    Where a file has gone back to an older copy, `accept_loss` puts that on record and lets the experiment go on.

    Example:
        neyman.audit("trial").failures
    """
    finding, replay = AuditFinding(), None
    result = AuditResult(options=options.recorded(), audit=[finding])
    try:
        with open_folder(options.folder, to_write=options.accept_loss) as folder:
            timeline = folder.timeline()
            if losses := options.accept_loss and timeline.new_losses():
                timeline.accept(losses, clock())
                timeline = folder.timeline()
            else:
                options.refuse("accept_loss", because="no rows have been lost")
            timeline.refuse_losses()
            replay = Replay(timeline, thorough=True)
            replay.run()
            result.notes += folder.notes + timeline.notes() + replay.notes
            finding.losses = len(timeline.losses)
    except DamageError as damage:
        result.failures.append(str(damage))
        finding.passed, finding.file, finding.line, finding.cause = False, damage.path.name, damage.line, damage.cause
    if replay:
        finding.assignments, finding.entries = replay.checked, replay.ledger.entries
    return result
