"""Validated settings: the base class of every world's and every learner's."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from iblgrid.errors import IblgridError, unknown


class Settings(BaseModel):
    """Immutable, finite, and closed to misspelt names."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, which may be text, and report the first fault in one line."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            raise unknown("setting", name, cls.model_fields)
        if fault["type"] == "missing":
            raise IblgridError(f"{name} is missing")
        reason = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise IblgridError(f"{name}={fault['input']!r} is not valid: it {reason}")
