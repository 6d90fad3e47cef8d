"""Tables of the power law that compiled code can fill for any decay, as a fit needs them.

They are those of `decay`, but a fit knows its greatest age. So the trapezoid rule can stop early,
and one term can stand for all the slower ones. The number of terms does not depend on the decay.
"""

import math

from iblgrid._compiled.arrays import zeros
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import FLOAT64_LANES
from iblgrid.models.ibl.decay import STRIDE, STRIDE_BITS, TOLERANCE, USUAL_BLOCKS, PowerLaw

STEEPEST = 20  # the greatest decay
VANISHED = 1e-40  # cut to zero, since products that underflow are slow on many processors


def blank_law(decay: float, oldest: int) -> PowerLaw:
    """Empty tables for ages up to `oldest`, which `retune` fills."""
    ages, strides = min(max(oldest, 2) + 1, STRIDE), (oldest >> STRIDE_BITS) + 1
    needed = 0.0
    for d in (0, 1, 5, STEEPEST):
        fastest, slowest = _log_rates(d, ages * strides)
        needed = max(needed, (fastest - slowest) * math.sqrt(2.3 + 0.6 * d) + 2)
    terms = FLOAT64_LANES * max(USUAL_BLOCKS, math.ceil(needed / FLOAT64_LANES))
    return PowerLaw(decay, zeros(terms), zeros((ages, terms)), zeros((strides, terms)), zeros(ages))


@inlined
def _log_rates(decay: float, oldest: int) -> tuple[float, float]:
    """Faster terms have gone by age 1, and slower ones have hardly begun to fade by `oldest`."""
    slowest = (math.log(TOLERANCE) + math.lgamma(decay + 1)) / (decay + 2) - math.log(oldest)
    return math.log(16 + decay + 4 * math.sqrt(decay)), slowest


@inlined
def retune(law: PowerLaw) -> None:
    """Fill the tables for `law.decay`, unless they already hold that decay."""
    if law.recent[2] == math.exp(-law.decay * math.log(2)):
        return
    for age in range(len(law.recent)):
        law.recent[age] = math.exp(-law.decay * math.log(max(age, 1)))
    decay, last = max(law.decay, 1e-12), len(law.weights) - 1
    fastest, slowest = _log_rates(decay, len(law.fading) * len(law.long_fading))
    step, log_gamma = (fastest - slowest) / (last - 1), math.lgamma(decay)
    for term in range(last + 1):
        u = fastest - step * term
        weight, rate = step * math.exp(decay * u - log_gamma), math.exp(u)
        if term == last:  # the sum of the rest, a geometric series, at their mean rate
            weight /= -math.expm1(-decay * step)
            rate *= math.expm1(-decay * step) / math.expm1(-(decay + 1) * step)
        law.weights[term], law.fading[0, term], law.fading[1, term] = weight, 1, math.exp(-rate)
        for strides in range(len(law.long_fading)):
            faded = math.exp(-rate * STRIDE * strides)
            law.long_fading[strides, term] = faded * (faded > VANISHED)
    for age in range(2, len(law.fading)):
        for term in range(last + 1):
            faded = law.fading[age - 1, term] * law.fading[1, term]
            law.fading[age, term] = faded * (faded > VANISHED)
