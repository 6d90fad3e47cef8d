"""Activation noise: logistic draws ln((1 - u) / u), made a block at a time."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import Lanes, load, load_half, store
from iblgrid._compiled.linking import shared
from iblgrid._compiled.random import bits, generator
from iblgrid.models.ibl.equations import logistic_noise

BLOCK = 256


class Noise(NamedTuple):
    rng: Array
    block: Array
    taken: Array

    @classmethod
    def seeded(cls, seed: np.random.SeedSequence) -> Self:
        return cls(generator(seed), zeros(BLOCK), np.full(1, BLOCK))

    def manual_seed(self, seed: int) -> None:
        self.rng[:], self.taken[0] = generator(np.random.SeedSequence(seed)), BLOCK

    def is_sound(self) -> bool:
        return self.taken[0] in range(0, BLOCK + 1, 4)


@inlined
def four_draws(noise: Noise) -> Lanes:
    if noise.taken[0] == BLOCK:
        _refill(noise)
    noise.taken[0] += 4
    return load_half(noise.block, noise.taken[0] - 4)


@shared
def _refill(noise: Noise) -> None:
    # 32 bits a draw reach 23 scale units into each tail.
    for pair in range(BLOCK // 2):
        word = bits(noise.rng)
        noise.block[2 * pair] = np.uint32(word)
        noise.block[2 * pair + 1] = np.uint32(word >> np.uint64(32))
    for eighth in range(BLOCK // 8):
        u = (load(noise.block, 8 * eighth) + 0.5) * 2.0**-32
        store(noise.block, 8 * eighth, logistic_noise(u))
    noise.taken[0] = 0


@inlined
def copy_noise(source: Noise, target: Noise) -> None:
    """Make `target` give the draws that `source` is about to."""
    for word in range(len(source.rng)):
        target.rng[word] = source.rng[word]
    for first in range(0, BLOCK, 8):
        store(target.block, first, load(source.block, first))
    target.taken[0] = source.taken[0]
