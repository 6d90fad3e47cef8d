"""The worlds. They know no agent."""

from iblgrid.worlds.base import WorldSettings
from iblgrid.worlds.rooms import Rooms
from iblgrid.worlds.targets import Targets

WORLDS: dict[str, type[WorldSettings]] = {world.name: world for world in (Targets, Rooms)}
