"""The IBL agent's settings, and its seat on either engine."""

import math
import random
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
lazy import pyibl  # slow to import, as it brings Matplotlib

from iblgrid._compiled.arrays import Array, zeros
from iblgrid.bounds import Bounds
from iblgrid.declared import parameter
from iblgrid.errors import IblgridError
from iblgrid.models.base import Engine, Learner, Seat
from iblgrid.models.ibl.credit import CreditRule
from iblgrid.models.ibl.decay import HORIZON
from iblgrid.models.ibl.draws import AT_ONCE, fixed_draws
from iblgrid.models.ibl.generalising import Generaliser, Over, weighted
from iblgrid.models.ibl.instances import Instances
from iblgrid.models.ibl.memory import Memory
from iblgrid.models.ibl.noise import Noise
from iblgrid.models.ibl.reference import (
    SHARDS,
    ReferenceIBL,
    attribute_values,
    generalising_agent,
    worlds_situation,
)
from iblgrid.models.ibl.seat import CompiledIBL
from iblgrid.models.ibl.temporal import TemporalDifference
from iblgrid.models.ibl.trail import Trail
from iblgrid.models.situations import Situations
from iblgrid.worlds.attributes import Attributes
from iblgrid.worlds.base import World
from iblgrid.worlds.percept import Sight, Space, State

PYIBL_COLDEST = 0.01  # below it, PyIBL switches to a temperature of 1
PYIBL_EXPONENT = 700  # beyond it, PyIBL's exp(A / tau) leaves the range of a float
NOISE_TAIL = 37  # the largest logistic draw that a float64 gives


class Credited(Learner):
    """The settings of any agent whose outcomes are rewritten by a credit rule."""

    credit: Literal["equal", "discounted", "td", "none"] = "equal"
    """How a reward is passed back to the steps that led to it: in full, discounted per step, by
    temporal difference, or not at all.
    """
    credit_discount: float = parameter(0.9, 0, 1, fit=False)
    """With discounted or td credit, the share of a value that passes back one step."""
    credit_rate: float = parameter(0.75, 0, 1, fit=False)
    """With td credit, the learning rate (alpha): the share of a prediction error that is
    learned.
    """
    credit_collisions: bool = False
    """Whether steps that ended in a collision get credit too. Otherwise they keep their cost."""

    @property
    def rule(self) -> CreditRule:
        discount = self.credit_discount if self.credit == "discounted" else 1.0
        return CreditRule(self.credit != "none", discount, self.credit_collisions)

    @property
    def temporal(self) -> TemporalDifference | None:
        rule = TemporalDifference(self.credit_rate, self.credit_discount)
        return rule if self.credit == "td" else None

    def idle(self) -> dict[str, str]:
        used = {
            "credit_discount": self.credit in ("discounted", "td"),
            "credit_rate": self.credit == "td",
            "credit_collisions": self.credit != "none",
        }
        idle = {name: f"with credit={self.credit}" for name, use in used.items() if not use}
        return super().idle() | idle


class IBL(Credited):
    """An instance-based learner. docs/model.md has its equations."""

    value_name = "Blended value"
    built_in_settings: ClassVar[tuple[str, ...]] = (
        *("decay", "default_utility", "state"),
        *("mismatch_penalty", "generalise"),
    )
    retunable = frozenset(
        {"decay", "noise", "temperature", "default_utility", "choice_temperature"}
        | {"mismatch_penalty", "credit_rate", "credit_discount"}
    )

    decay: float = parameter(0.5, 0, 20, fit=Bounds(0, 10, log=True))
    """How fast memories fade (d). With a higher decay, recent outcomes count for more."""
    noise: float = parameter(0.25, 0, 100, fit=Bounds(0.02, 10, log=True))
    """The scale of the random noise in each instance's activation (sigma)."""
    temperature: float | None = Field(default=None, gt=0, le=1000)
    """How evenly instances are blended (tau). The default is `noise` times the square root of 2."""
    default_utility: float = parameter(0.4, -1e15, 1e15, fit=Bounds(-1, 2, unit="outcome"))
    """The outcome that the agent expects of an untried option. A high value makes it explore.
    Off a grid, the default is a little above the world's best outcome.
    """
    choice_temperature: float = parameter(0, 0, 1e16, fit=False)
    """At 0, the highest blended value is chosen. Above 0, choice is a softmax at this
    temperature.
    """
    state: State = "compact"
    """What the agent knows in the rooms. With compact, it is where the nearest visible task
    lies, or else its own cell. With view, it is all that a DQN sees.
    """
    mismatch_penalty: float | None = parameter(None, 0, 1e6, fit=Bounds(0, 50, log=True))
    """Turns on partial matching (mu). Instances from similar situations are then blended too,
    and lose this much activation for a complete mismatch.
    """
    generalise: Over = "both"
    """With partial matching, what need not match exactly: the agent's cell, what it sees, or
    both.
    """
    view_weight: float = Field(default=0.5, gt=0, lt=1)
    """With `generalise` set to both, the weight of what the agent sees. Its cell has the rest."""
    draws: int = Field(default=64, ge=AT_ONCE, le=4096, multiple_of=AT_ONCE)
    """In a fit, the number of noise samples from which a choice's probability is estimated."""

    @property
    def tau(self) -> float:
        return self.temperature or self.noise * math.sqrt(2)

    @property
    def sight(self) -> Sight:
        return Sight(self.state)

    def idle(self) -> dict[str, str]:
        idle = {} if self.generalise == "both" else {"view_weight": "unless generalise=both"}
        if self.mismatch_penalty is None:
            idle = dict.fromkeys(("generalise", "view_weight"), "without a mismatch_penalty")
        return super().idle() | idle

    def is_compiled(self, engine: Engine) -> bool:
        return engine == "compiled"

    def is_storable(self, engine: Engine) -> bool:
        return engine == "compiled"

    def memory(self, seed: np.random.SeedSequence, tickets: int) -> Memory:
        """An empty memory, in which up to `tickets` occurrences can await credit at one time."""
        store = Instances.empty(self.decay, self.default_utility, tickets)
        return Memory.empty(store, Noise.seeded(seed), self.noise, self.temperature or 0.0)

    def check(self, world: World, engine: Engine) -> None:
        decisions = world.length * world.max_steps
        if decisions >= HORIZON:
            raise IblgridError(
                f"episodes x max_steps is {decisions:,}; an IBL agent's limit is {HORIZON - 1:,}"
            )
        if self.mismatch_penalty is not None:
            self._weighted(world.space(0))
        if engine == "reference" and not self._within_pyibl(decisions):
            raise IblgridError(
                f"PyIBL cannot compute decay {self.decay:g} at temperature {self.tau:.3g} over "
                f"{decisions:,} decisions; use the compiled engine (--engine compiled)"
            )

    def _within_pyibl(self, decisions: int) -> bool:
        # ln(strength) is least for one old occurrence, and greatest for one at every tick.
        weakest = self.decay * math.log(decisions)
        strongest = math.log1p(math.log(decisions)) + max(1 - self.decay, 0) * math.log(decisions)
        extreme = max(weakest + (self.mismatch_penalty or 0), strongest) + self.noise * NOISE_TAIL
        return self.tau >= PYIBL_COLDEST and extreme / self.tau <= PYIBL_EXPONENT

    def _weighted(self, space: Space) -> tuple[Attributes, Array]:
        return weighted(space, self.state == "view", self.generalise, self.view_weight)

    def seat(self, space: Space, seed: np.random.SeedSequence, engine: Engine) -> Seat:
        if engine == "reference":
            return self._on_pyibl(space, seed)
        general, penalty, size = None, self.mismatch_penalty, self.sight.key_size(space)
        if penalty is not None and space.options:
            general = Generaliser.for_fit(penalty, space)
        elif penalty is not None:
            general = Generaliser.for_world(penalty, *self._weighted(space))
        return CompiledIBL(
            memory=self.memory(seed, space.max_steps),
            situations=Situations.none(size) if general else Situations.told_apart(size),
            actions=space.actions,
            options=space.options,
            default_utility=self.default_utility,
            choice_temperature=self.choice_temperature,
            trail=Trail.empty(self.rule, space.max_steps, self.frozen),
            general=general,
            temporal=self.temporal,
            values=zeros(-(-space.actions // 4) * 4),
            scratch=CompiledIBL.working(space, fixed_draws(self.draws)),
        )

    def _on_pyibl(self, space: Space, seed: np.random.SeedSequence) -> ReferenceIBL:
        random.seed(seed.generate_state(4).tobytes())  # PyIBL draws from the global generator
        parameters = self.model_dump(include={"decay", "noise", "default_utility"})
        agent = partial(pyibl.Agent, temperature=self.tau, **parameters)
        if self.mismatch_penalty is None:
            models = [agent(["situation", "action"]) for _ in range(SHARDS)]
            situation = worlds_situation
        else:
            attributes, weights = self._weighted(space)
            models = [generalising_agent(agent, self.mismatch_penalty, weights)]
            situation = partial(attribute_values, attributes)
        return ReferenceIBL(models, situation, self.rule, self.temporal, self.choice_temperature)
