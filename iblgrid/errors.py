"""The one exception that a user is meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class IblgridError(Exception):
    """A problem that the user can put right. The message is one line and names the cause."""


class RunFailed(IblgridError):
    """One run cannot go on. The study's other runs can."""


def unknown(what: str, name: object, choices: Iterable[object]) -> IblgridError:
    """The error for a name that is not among the valid ones."""
    valid = [str(choice) for choice in choices]
    nearest = get_close_matches(str(name), valid, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return IblgridError(f"unknown {what} {str(name)!r}{hint}; choose from: {', '.join(valid)}")
