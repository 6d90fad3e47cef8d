"""Validated settings: the base class of every world's, every learner's and a design's."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from iblgrid.errors import IblgridError, unknown


def listed(value: Any) -> Any:
    """A list, which may be typed as one value or as several with commas between."""
    if isinstance(value, str):
        return [item.strip(" '\"") for item in value.strip("[]() ").split(",") if item.strip()]
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    return value if isinstance(value, list | tuple | range) else [value]


def _nested(value: Any) -> tuple[Any, ...]:
    """A table of numbers as tuples within tuples. It may be typed as [[1, 0], [0, 1]]."""
    try:
        rows = json.loads(f"[{value}]") if isinstance(value, str) else [value]
        table = np.array(rows[0] if len(rows) == 1 else rows, float, ndmin=1)
    except TypeError, ValueError, RecursionError:
        raise ValueError("should be a list of numbers, or of equally long lists") from None
    if not np.isfinite(table).all():
        raise ValueError("should hold finite numbers")
    return tuple(table.tolist() if table.ndim == 1 else map(_nested, table))


type Listed[Item] = Annotated[tuple[Item, ...], BeforeValidator(listed)]
Nested = Annotated[tuple[Any, ...], BeforeValidator(_nested)]
# NAME_by_seat gathers seat0.NAME, seat1.NAME and so on.
type BySeat[Item] = tuple[tuple[int, Item], ...]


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

    def idle(self) -> dict[str, str]:
        """The settings that have no effect as the others stand, each with the reason."""
        return {}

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
