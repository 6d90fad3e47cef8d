"""A user's own code: running a file of it, and telling one version of it from another.

A results folder keeps only the code's name and fingerprint, and never runs anything.
"""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import PlainSerializer

from iblgrid.errors import IblgridError
from iblgrid.usercode.fingerprints import fingerprint as fingerprint
from iblgrid.usercode.modules import run_files as run_files, run_namespaces

UserCode = Annotated[Callable[..., Any] | str, PlainSerializer(fingerprint, when_used="json")]


def recognised(value: Any) -> Any:
    """For a stored fingerprint, the code in the file of `--models` that has it, if any does."""
    if isinstance(value, str) and "@" in value:
        for names in run_namespaces():
            code = names.get(value.partition("@")[0])
            if callable(code) and fingerprint(code) == value:
                return code
    return value


def require_callable(name: str, code: Any) -> None:
    if isinstance(code, str):
        raise IblgridError(
            f"{name} must be a Python function or class: give it from a script, "
            "or name one in the file of --models"
        )
