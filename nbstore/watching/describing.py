"""A decision as a line for the log."""

from nbstore.watching.journal import Action, Decision


def described(line: Decision, dry_run: bool) -> str:
    """Whatever a sender or the user wrote is quoted and escaped, so that it stays one line."""
    past, where = {
        Action.MOVE: ("moved", f"to {line.target!r}"),
        Action.RESTORE: ("restored", f"to {line.target!r}"),
        Action.LEAVE: ("left", f"in {line.folder!r}"),
        Action.HOLD: ("held", f"in {line.folder!r}"),
        Action.LEARN: ("learned", f"as {line.category!r}"),
    }[Action(line.action)]
    verdict = "" if line.score is None else f"{line.category!r} {line.score:.4f}, "
    verb, reason = f"would {line.action}" if dry_run else past, repr(line.reason)[1:-1]
    return f"{verb} {line.subject!r} from {line.sender!r} {where} ({verdict}{reason}) {line.id}"
