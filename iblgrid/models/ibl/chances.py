"""IBL's probability of a choice, from its options' values under some fixed draws of the noise.

Counting the draws under which an option wins would give a rough likelihood, in which a rare choice
often seems impossible. So the noise of each option's pivot is integrated out exactly. Given the
other noise, the option wins if the pivot's factor passes a threshold, and the chance of that is a
logistic function. This is conditional Monte Carlo.
"""

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.elementary import exp, log
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import (
    FLOAT64_LANES,
    Lanes,
    Width,
    filled,
    if_above,
    load,
    load_row,
    magnitude,
    maximum,
    store,
    total,
)
from iblgrid.models.ibl.draws import AT_ONCE, NARROW, WIDE, Blends
from iblgrid.models.ibl.equations import retrieval_weight
from iblgrid.models.ibl.memory import SQRT2

HUGE = 1e100


@inlined
def softmax_chances(
    values: Array, draws: int, offered: Array, temperature: float, chances: Array
) -> None:
    """Each action's mean chance by softmax, over the first `draws` of `values[action, draw]`."""
    for action in range(len(chances)):
        chances[action] = 0
    for first in range(0, draws, FLOAT64_LANES):
        top = _top_two(values, offered, first, NARROW)[0]
        whole = filled(top, 0.0)
        for action in range(len(chances)):
            if offered[action]:
                weight = retrieval_weight(load(values, (action, first)), top, temperature)
                store(values, (action, first), weight)
                whole = whole + weight
        share = (1 / draws) / whole
        for action in range(len(chances)):
            if offered[action]:
                chances[action] += total(load(values, (action, first)) * share)


@inlined
def winning_chances(blends: Blends, offered: Array, chances: Array) -> None:
    """Each action's chance of having the highest value. Those that tie share it."""
    count, one, other = 0, 0, 0
    for action in range(len(chances)):
        chances[action] = 0
        if offered[action]:
            count, one, other = count + 1, action, one
    sway, draws = blends.sway, blends.value.shape[1]
    # Of two actions, either estimate gives both chances. That with more sway is the smoother.
    paired = count == 2 and sway[one] + sway[other] > 0
    if paired:
        trust = min(max(4 * sway[one] / (sway[one] + sway[other]) - 1.5, 0), 1)
        sway[one], sway[other] = trust, 1 - trust
    for first in range(0, draws, AT_ONCE):
        _add_wins(blends, offered, first, chances)
    if paired:
        wins, losses = chances[one] / draws, chances[other] / draws
        chances[one] = sway[one] * wins + sway[other] * (1 - losses)
        chances[other] = sway[one] * (1 - wins) + sway[other] * losses
        return
    whole = 0.0
    for action in range(len(chances)):
        whole += chances[action]
    for action in range(len(chances)):
        chances[action] /= whole


@inlined
def _add_wins(blends: Blends, offered: Array, first: int, wins: Array) -> None:
    top, second = _top_two(blends.value, offered, first, WIDE)
    ties = filled(top, 0.0)
    for action in range(len(wins)):
        if offered[action]:
            ties = ties + if_above(top, load_row(blends.value, (action, first), WIDE), 0.0, 1.0)
    share = 1 / ties
    for action in range(len(wins)):
        if offered[action]:
            value = load_row(blends.value, (action, first), WIDE)
            won = if_above(top, value, 0.0, share)
            if blends.sway[action] > 0:
                rival = if_above(top, value, top, second)
                gap = rival - blends.pivot[action]
                chance = _passes(blends, action, first, gap)
                won = if_above(magnitude(gap * (value - rival)), 0.0, chance, won)  # but for a tie
            wins[action] += total(won)


@inlined
def _top_two(values: Array, offered: Array, first: int, width: Width) -> tuple[Lanes, Lanes]:
    top = second = filled(load_row(values, (0, first), width), -HUGE)
    for action in range(len(offered)):
        if offered[action]:
            value = load_row(values, (action, first), width)
            top, second = maximum(top, value), maximum(second, if_above(value, top, top, value))
    return top, second


@inlined
def _passes(blends: Blends, action: int, first: int, gap: Lanes) -> Lanes:
    """The chance, over the pivot's noise, of a value above the pivot's outcome plus `gap`."""
    # The value is just that at this factor, and a greater one pulls it towards the pivot.
    factor = load_row(blends.gain, (action, first), WIDE) / gap
    factor = factor - load_row(blends.weight, (action, first), WIDE)
    draw = SQRT2 * log(if_above(factor, HUGE, HUGE, maximum(factor, 1 / HUGE)))
    odds = exp(0 - magnitude(draw))
    return if_above(draw * gap, 0.0, 1.0, odds) / (1 + odds)
