"""What models and worlds have in common: a name, parameters, and state once they have started."""

import copy
import inspect
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PydanticUserError

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.methods import is_ours, names_used
from iblgrid._compiled.snapshot import UnsoundState, attribute_arrays, restore_attributes
from iblgrid.bounds import Bounds
from iblgrid.errors import IblgridError, unknown, users_line
from iblgrid.settings import Settings
from iblgrid.usercode.copies import Inseparable, Memo, exact_copy
from iblgrid.usercode.generators import reseed

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(Settings)

RESERVED = {"name", "code", "extends", "declares", "world", "learner", "team", "load"}

_defined: list[type[Declared]] = []


def parameter(
    default: Any,
    low: float | None = None,
    high: float | None = None,
    *,
    meaning: str | None = None,
    fit: Bounds | bool = True,
) -> Any:
    """Declare a parameter of your own model or world, so that it can be set, varied and fitted.

    Parameters
    ----------
    default
        The value that it has when none is given.
    low, high
        The least and the greatest value that it may have. Any other value is refused.
    meaning
        A sentence that says what it is. You may write a docstring on the next line instead.
    fit
        Where a fit searches for it. By default, a float that has both `low` and `high` is searched
        between them. Give a `Bounds` for another range, or False to leave it at its default.

    Examples
    --------
    >>> class Sticky(iblgrid.Model):
    ...     stay: float = iblgrid.parameter(0.9, 0, 1, meaning="The chance of repeating a choice.")
    >>> Sticky().stay, Sticky(stay=0.5).stay
    (0.9, 0.5)
    """
    field = Field(default=default, ge=low, le=high, description=meaning)
    if isinstance(fit, Bounds):
        field.metadata.append(fit)
    elif fit and low is not None and high is not None:
        field.metadata.append(Bounds(low, high))
    return field


def users_packages() -> set[str]:
    """Those that define a model or a world. Even if one is installed, it is the user's own."""
    return {cls.__module__.partition(".")[0] for cls in _defined} - {"iblgrid"}


def require_distinct_names(files: Mapping[Path, Mapping[str, Any]]) -> None:
    """That no file of `--models` hides another's class."""
    first: dict[tuple[type, str], tuple[Path, type]] = {}
    for path, names in files.items():
        for cls in (cls for cls in _defined if any(cls is value for value in names.values())):
            role = cls.__mro__[cls.__mro__.index(Declared) - 1]
            other, same = first.setdefault((role, cls.name), (path, cls))
            if same is not cls:
                raise cls.fault(f"has the name of a class in {other}; give it another `name`")


class Declaring(ModelMetaclass):
    """Says in our words what pydantic asks of a class's attributes."""

    def __new__(mcs, name: str, *arguments: Any, **options: Any) -> Any:
        try:
            cls: Any = super().__new__(mcs, name, *arguments, **options)
        except PydanticUserError as error:
            attribute = re.search(r"[`'](\w+)", str(error))
            raise IblgridError(
                f"{name} cannot take {attribute[1] if attribute else 'an attribute'} as it is "
                "written: annotate a parameter, as in `rate: float = 0.3`, and set any other "
                "value in `start` or outside the class"
            ) from None
        cls.__pydantic_parent_namespace__ = None  # this frame's variables, which cannot be pickled
        return cls


class Declared(Settings, metaclass=Declaring):
    """Settings that can be named in a design. A copy that has started also holds its state."""

    name: ClassVar[str]
    reserved: ClassVar[frozenset[str]] = frozenset()  # attributes that iblgrid sets
    misnomers: ClassVar[dict[str, str]] = {}  # other libraries' names for its methods
    absent: ClassVar[bool] = False  # whether it stands for a class whose code is not at hand

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...

    else:
        __setattr__ = object.__setattr__

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls.name = str(vars(cls).get("name", cls.__name__)).lower()
        if not is_ours(cls):
            _defined.append(cls)

    @classmethod
    def named(cls, what: str, name: Any, built_in: Mapping[str, type[Self]]) -> type[Self]:
        """A built-in kind, or the class of that name that a user has defined most recently."""
        if inspect.isclass(name) and issubclass(name, cls):
            kind = name
        else:
            kinds = {k.name: k for k in _defined if issubclass(k, cls)} | dict(built_in)
            if not isinstance(name, str) or name.lower() not in kinds:
                refusal = unknown(what, getattr(name, "__name__", name), kinds)
                raise IblgridError(f"{refusal}; for your own, import its file or give --models")
            kind = kinds[name.lower()]
        if kind.name in built_in and not is_ours(kind):
            raise kind.fault(f"has the name of a built-in {what}; give it another `name`")
        own = {name for c in kind.__mro__ if not is_ours(c) for name in inspect.get_annotations(c)}
        for taken in sorted(own & kind.model_fields.keys() & (kind.reserved | RESERVED)):
            raise kind.fault(f"cannot have a parameter called {taken}, which iblgrid uses")
        if not is_ours(kind):
            kind._require_known_methods()
        return kind

    @classmethod
    def _require_known_methods(cls) -> None:
        """A method that nothing calls, and that looks like one of the protocol's, is a slip."""
        if cls.overrides("__init__", Declared):
            raise cls.fault("should set its state in `start`, and have no __init__", "__init__")
        base = next(parent for parent in cls.__mro__ if is_ours(parent))
        known = [n for n in dir(base) if not n.startswith("_") and n not in dir(Settings)]
        own = {
            n
            for c in cls.__mro__[: cls.__mro__.index(base)]
            for n, v in vars(c).items()
            if inspect.isfunction(v)
        }
        for method in sorted(own - {*dir(base), *names_used(cls)}):
            meant = cls.misnomers.get(method) or next(
                iter(get_close_matches(method, known, 1, 0.85)), None
            )
            if meant and not cls.overrides(meant, base):
                raise cls.fault(
                    f"has a method {method}, which is never called; did you mean {meant}?", method
                )

    @classmethod
    def fault(cls, problem: str, method: str = "") -> IblgridError:
        """The error for a user's class that breaks the protocol."""
        return IblgridError(f"{cls.__name__} {problem} ({users_line(cls, method)})")

    @classmethod
    def overrides(cls, method: str, base: type) -> bool:
        """Whether this class has a method of its own in place of the one in `base`."""
        return getattr(cls, method) is not getattr(base, method)

    @classmethod
    def searched(cls) -> dict[str, Bounds]:
        """The float parameters that a fit can search for, with their bounds."""
        return {
            name: bounds
            for name, field in cls.model_fields.items()
            for bounds in field.metadata
            if isinstance(bounds, Bounds) and field.annotation in (float, float | None)
        }

    def __eq__(self, other: object) -> bool:
        """Once started it equals only itself, so that teammates share no `functools.cache`."""
        if isinstance(other, Declared) and ("rng" in vars(self) or "rng" in vars(other)):
            return vars(self) is vars(other)
        return super().__eq__(other)

    def __hash__(self) -> int:
        if "rng" in vars(self):
            return id(vars(self))
        return hash(tuple(map(vars(self).get, type(self).model_fields)))

    def fork(self, seed: Any = None) -> Self:
        """A copy with state of its own. It shares `rng`, unless it is given a seed for another.

        Its other generators are seeded from `rng`, or else every copy would repeat their draws.
        """
        rng = self.rng if seed is None else own_generator(seed)
        arrays = [part for part in vars(self).values() if isinstance(part, np.ndarray)]
        memo: Memo = {id(array): array for array in arrays if not array.flags.writeable}
        memo[id(self.rng)] = rng
        fork = copy.deepcopy(self, memo)
        reseed((part for part in memo.values() if part is not rng), rng)
        return fork

    def __deepcopy__(self, memo: Memo | None = None) -> Self:
        try:
            return exact_copy(self, super().__deepcopy__, {} if memo is None else memo)
        except Inseparable:
            problem = "keeps a function that refers to its own state, so it cannot be copied"
            raise self.fault(f"{problem}; make that function a method", "start") from None
        except TypeError as error:
            raise self.fault(f"keeps a value that cannot be copied: {error}", "start") from None

    def is_sound(self) -> bool:
        """Whether state that came from a file is safe for code that checks no index."""
        return True

    def snapshot(self, name: str) -> dict[str, Array]:
        """Its state, as arrays for a checkpoint."""
        return attribute_arrays(self, name, skipped=())

    def restored(self, name: str, arrays: Mapping[str, Array]) -> Self:
        """Take the state of a snapshot."""
        restore_attributes(self, self.snapshot(name), arrays)
        if not self.is_sound():
            raise UnsoundState(name)
        return self


def own_generator(seed: np.random.SeedSequence | int) -> np.random.Generator:
    """The `rng` of a model or a world: SFC64, whose state is a few whole numbers."""
    return np.random.Generator(np.random.SFC64(seed))
