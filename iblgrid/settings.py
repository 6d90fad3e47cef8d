"""Validated settings: the base class of every world's, every learner's and a design's."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from iblgrid.errors import IblgridError, unknown


class Settings(BaseModel):
    """Immutable, finite, and closed to misspelt names. A value may be given as text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        for name, value in values.items():
            if name not in fields:
                raise unknown("setting", name, [n for n, f in fields.items() if not f.exclude])
            if isinstance(value, bool) and fields[name].annotation in (int, float):
                raise IblgridError(f"{name}={value} is not valid: it should be a number")
            if isinstance(value, str) and value.lower() == "none" and fields[name].default is None:
                values[name] = None
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _first_fault(error) from None

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        return cls(**values)


def _first_fault(error: ValidationError) -> IblgridError:
    fault = error.errors()[0]
    name = str(fault["loc"][0])
    if fault["type"] == "missing":
        return IblgridError(f"the setting {name} is needed")
    reason = fault["msg"]
    reason = reason[max(reason.find("should"), 0) :]
    return IblgridError(f"{name}={fault['input']!r:.80} is not valid: it {reason}")
