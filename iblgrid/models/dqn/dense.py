"""What stands in for a tower where there is no image: features that feed the hidden layer."""

from typing import NamedTuple

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.jit import compiled_methods, kernel
from iblgrid._compiled.lanes import load_row
from iblgrid.models.dqn.linear import Blocks, add_to, row_at
from iblgrid.models.dqn.rmsprop import RMSprop, step_between


@compiled_methods
class Dense(NamedTuple):
    dense: Blocks  # one block, with a row for each feature

    def blank_pass(self, samples: int, window: int) -> Array:
        """Space for the features of one mini-batch, which the backward pass needs."""
        return np.zeros((samples, self.dense.rows), np.float32)

    def nothing_known(self, work: Array) -> int:
        return 0

    @kernel
    def forget_patches(self, known: int) -> None:
        pass

    @kernel
    def start_afresh(self, weights: Array, known: int, hidden: Array) -> None:
        pass

    @kernel
    def forward(
        self, weights: Array, frames: Array, known: int, work: Array, hidden: Array
    ) -> None:
        width = self.dense.width
        for sample in range(len(frames)):
            features = frames[sample].view(np.float32)
            for row in range(self.dense.rows):
                value = work[sample, row] = features[row]
                if value != 0:  # as most are, where they mark one of many
                    outgoing = load_row(weights, row_at(self.dense, 0, row), width)
                    add_to(hidden, (sample, 0), value * outgoing, width)

    @kernel
    def descend(
        self, optimiser: RMSprop, known: int, work: Array, upstream: Array, summed: Array
    ) -> None:
        gradient, width = optimiser.gradient, self.dense.width
        for sample in range(len(work)):
            slopes = load_row(upstream, (sample, 0), width)
            for row in range(self.dense.rows):
                if work[sample, row] != 0:
                    add_to(gradient, row_at(self.dense, 0, row), work[sample, row] * slopes, width)
        step_between(optimiser, self.dense.start, row_at(self.dense, 1, 0))
