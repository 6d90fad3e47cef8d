"""Where instances are kept. An option is a number, and has a linked list of its instances.

An occurrence whose outcome credit may still rewrite is *held* in an exact list, and is *settled*
into its instance's trace afterwards, so nothing is ever subtracted from a trace.
"""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, Growing, with_room, within, zeros
from iblgrid._compiled.jit import inlined
from iblgrid.models.ibl.decay import PowerLaw, add_occurrence, power_law

OPTION = np.dtype([("instance", np.uint32), ("held", np.uint32)])  # the heads of its two lists
INSTANCE = np.dtype(
    [
        ("outcome", np.float64),
        ("latest", np.int32),
        ("trace", np.uint32),
        ("next", np.uint32),
        ("count", np.uint32),
    ],
    align=True,
)
HELD = np.dtype(
    [("outcome", np.float64), ("time", np.int32), ("option", np.uint32), ("next", np.uint32)],
    align=True,
)

END = 2**32 - 1  # of a list of instances
DEFAULT = 0  # the default utility at time 0: one instance, the shared tail of every option's list
SINGLE = 0  # the trace shared by all instances that have occurred once
NONE_HELD = 0  # so tickets count from 1


class Instances(NamedTuple):
    law: PowerLaw
    options: Growing
    instances: Growing
    traces: Growing
    held: Array  # by ticket
    instance_count: Array
    trace_count: Array

    @classmethod
    def empty(cls, decay: float, default_utility: float, tickets: int) -> Self:
        law = power_law(decay)
        instances, traces = zeros(1, INSTANCE), zeros((1, len(law.weights)))
        instances[DEFAULT] = (default_utility, 0, SINGLE, END, 1)
        traces[SINGLE] = law.weights
        counts = np.ones(1, np.int64), np.ones(1, np.int64)
        return cls(law, zeros(0, OPTION), instances, traces, zeros(tickets + 1, HELD), *counts)

    def with_room(self, options: int, new_options: int, occurrences: int) -> Self:
        """This store of `options` options, enlarged for so many new options and occurrences."""
        return self._replace(
            options=with_room(self.options, options, new_options),
            instances=with_room(self.instances, self.instance_count[0], occurrences),
            traces=with_room(self.traces, self.trace_count[0], occurrences),
        )

    def cut_to(self, options: int) -> Self:
        """This store of `options` options, with no room to spare."""
        return self._replace(
            options=self.options[:options],
            instances=self.instances[: self.instance_count[0]],
            traces=self.traces[: self.trace_count[0]],
        )

    def is_sound(self) -> bool:
        """Between episodes nothing is held, and every list runs from newer to older instances."""
        count, traces = self.instance_count[0], self.trace_count[0]
        heads, instances = self.options["instance"], self.instances[:count]
        older = instances["next"] < np.arange(len(instances))
        return (
            0 < count <= len(self.instances)
            and 0 < traces <= len(self.traces)
            and within(heads[heads != END], count)
            and within(instances["trace"], traces)
            and bool((older | (instances["next"] == END)).all())
            and not self.options["held"].any()
        )


@inlined
def forget_all(store: Instances, options: int) -> None:
    """Empty the store, given how many options it has used."""
    for option in range(options):
        store.options[option]["instance"], store.options[option]["held"] = DEFAULT, NONE_HELD
    store.instance_count[0] = store.trace_count[0] = 1


@inlined
def hold(store: Instances, ticket: int, option: int, outcome: float, time: int) -> None:
    """Store an occurrence whose outcome may change until its ticket is settled."""
    held = store.held[ticket]
    held["outcome"], held["time"], held["option"] = outcome, time, option
    held["next"] = store.options[option]["held"]
    store.options[option]["held"] = ticket


@inlined
def settle(store: Instances, ticket: int, outcome: float) -> None:
    """Give a held occurrence its final outcome. It keeps its time. Newest first is fastest."""
    drop(store, ticket)
    remember(store, store.held[ticket]["option"], outcome, store.held[ticket]["time"])


@inlined
def drop(store: Instances, ticket: int) -> None:
    """Take a held occurrence out of memory."""
    held = store.held[ticket]
    option = store.options[held["option"]]
    if option["held"] == ticket:
        option["held"] = held["next"]
    else:
        newer = store.held[option["held"]]
        while newer["next"] != ticket:
            newer = store.held[newer["next"]]
        newer["next"] = held["next"]


@inlined
def remember(store: Instances, option: int, outcome: float, time: int) -> None:
    """Store an occurrence for good."""
    before, index = END, store.options[option]["instance"]
    while index != END and store.instances[index]["outcome"] != outcome:
        before, index = index, store.instances[index]["next"]
    if index == END:
        create(store, option, outcome, time)
        return
    if index == DEFAULT:
        # The outcome equals the default utility, so the option needs that instance to itself.
        if before == END:
            store.options[option]["instance"] = END
        else:
            store.instances[before]["next"] = END
        index = create(store, option, outcome, 0)
    instance = store.instances[index]
    source = instance["trace"]
    if source == SINGLE:
        instance["trace"] = store.trace_count[0]
        store.trace_count[0] += 1
    add_occurrence(store.law, store.traces, source, instance["trace"], time - instance["latest"])
    instance["latest"] = max(instance["latest"], time)
    instance["count"] += 1


@inlined
def create(store: Instances, option: int, outcome: float, time: int) -> int:
    index = store.instance_count[0]
    store.instance_count[0] += 1
    instance = store.instances[index]
    instance["outcome"], instance["latest"], instance["trace"] = outcome, time, SINGLE
    instance["count"], instance["next"] = 1, store.options[option]["instance"]
    store.options[option]["instance"] = index
    return index
