"""`IBLAgent`'s errors, which are also of the types that a PyIBL program catches."""

import math
from typing import Any

from iblgrid.errors import IblgridError


class BadValue(IblgridError, ValueError):
    """An argument that cannot be used."""


class BadCall(IblgridError, RuntimeError):
    """A call that cannot be answered as things stand."""


class BadType(BadValue, TypeError):
    """An argument of the wrong type. PyIBL raises either type of error for these."""


class BadFunction(BadType, BadCall):
    """A user's function that failed. PyIBL raises any of the three types for this."""


def finite(name: str, value: Any, error: type[IblgridError] = BadValue) -> float:
    try:
        if math.isfinite(value) and abs(number := float(value)) < 1e300:
            return number
    except TypeError:
        error = BadType if error is BadValue else error
    except OverflowError:
        pass
    raise error(f"{name}={value!r:.80} is not valid: it should be a finite number")


def between(name: str, value: Any, least: float, most: float) -> float:
    if not least <= finite(name, value) <= most:
        raise BadValue(f"{name}={value!r} is not valid: it should be from {least:g} to {most:g}")
    return float(value)


def whole(name: str, value: Any, least: int, most: int) -> int:
    if finite(name, value) != int(value) or not least <= value <= most:
        reason = f"it should be a whole number from {least:,} to {most:,}"
        raise BadValue(f"{name}={value!r} is not valid: {reason}")
    return int(value)


def failure(what: str, error: Exception) -> BadFunction:
    return BadFunction(" ".join(f"{what} raised {type(error).__name__}: {error}".split()))
