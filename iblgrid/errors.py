"""The one exception that a user is meant to read."""

import inspect
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

LIBRARIES = (str(Path(__file__).parent), *map(sysconfig.get_path, ("stdlib", "purelib")))


class IblgridError(Exception):
    """A problem that you can put right, such as bad input. Its one line names the cause.

    Examples
    --------
    >>> try:
    ...     iblgrid.Team(decay=-1)
    ... except iblgrid.IblgridError as error:
    ...     print(error)
    decay=-1 is not valid: it should be greater than or equal to 0
    """


class RunFailed(IblgridError):
    """One run cannot go on. The study's other runs can."""


class BrokenProtocol(RunFailed):
    """A model or a world gave what it must not. The arguments are the fault and the method."""


def unknown(what: str, name: object, choices: Iterable[object]) -> IblgridError:
    """The error for a name that is not among the valid ones."""
    valid = [str(choice) for choice in choices]
    nearest = get_close_matches(str(name), valid, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return IblgridError(f"unknown {what} {str(name)!r}{hint}; choose from: {', '.join(valid)}")


def users_line(cls: type, method: str = "") -> str:
    """Where a user wrote a method, or else the first method of their class."""
    own = [member for owner in cls.__mro__ for member in vars(owner).values()]
    for function in [getattr(cls, method, None), *own]:
        if inspect.isfunction(function) and not function.__code__.co_filename.startswith(LIBRARIES):
            return f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"
    return f"in {cls.__module__}"


def has_users_line(error: BaseException) -> bool:
    frames = traceback.extract_tb(error.__traceback__)
    return not all(frame.filename.startswith((*LIBRARIES, "<")) for frame in frames)


@contextmanager
def users_code() -> Iterator[None]:
    """Turn whatever a user's model or world raises, even `sys.exit()`, into one line."""
    try:
        yield
    except IblgridError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        # The first is this function's, and the second its caller's.
        users = [frame for frame in frames[2:] if not frame.filename.startswith(LIBRARIES)]
        where = (users or frames)[-1]
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise RunFailed(f"{cause} ({where.filename}, line {where.lineno})") from error
