"""The one loop that takes a model through a person's trials: to follow them, or to play them."""

import math
from typing import Any, NamedTuple

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.both_ways import copy_into
from iblgrid._compiled.calls import Table, call
from iblgrid._compiled.jit import inlined, kernel
from iblgrid._compiled.random import below, uniform
from iblgrid.fitting.history import EVERY, GOAL, NOTHING, History, Task
from iblgrid.models.base import share_out
from iblgrid.models.table import draw_action
from iblgrid.worlds.percept import ACTION, EVENT, FINISHED, MOVED, OUTCOME, SCORED, WAIT, Percept

STEP, RESTART, RETUNE, APPRAISE = range(4)  # the rows of the table of calls
WEIGH, LEARN, END, DECISION = 1, 2, 4, 8  # what a STEP does; the rest of its number is a decision
INVALID = -1


class Exchange(NamedTuple):
    """All that passes between the loop and a seat."""

    before: Percept
    after: Percept
    chances: Array  # by action
    values: Array  # by action, before the choice and after it
    parameters: Array
    words: Array  # a compiled seat's numbers
    dials: Array  # a row for each parameter that is among them: its word, and its place
    checked: bool  # whether the probabilities are a user's


class Record(NamedTuple):
    """What the loop writes by decision. It skips the values if they have no rows."""

    chosen: Array  # at [set, decision]: the probability of the choice, before any lapse
    values: Array  # at [decision, place]
    future: Array  # the highest value in the next situation, or 0 if the trial has ended


class Player(NamedTuple):
    """With a generator the model chooses for itself, and the loop writes the history."""

    rng: Array
    lapses: Array  # by condition


def step(seat: Any, exchange: Exchange, number: int) -> int:
    if number & WEIGH and not copy_into(exchange.chances, seat.probabilities(exchange.before)):
        return INVALID
    if number & LEARN:
        seat.learn(exchange.after)
    if number & END:
        seat.end_episode()
    return 0


@kernel
def follow(
    calls: Table,
    exchange: Exchange,
    task: Task,
    history: History,
    span: tuple[int, int, int],
    sets: Array,
    player: Player,
    record: Record,
) -> int:
    """Run each parameter set, at [set, condition, place], through some trials.

    `span` is the first trial, the one after the last, and the first decision. Returns the decision
    after the last, or INVALID if the model's probabilities were.
    """
    before, after = exchange.before, exchange.after
    playing, appraising = len(player.rng) > 0, len(record.values) > 0
    decision = shown = shown_next = GOAL
    for row in range(len(sets)):
        decision, tuned = span[2], 0
        for trial in range(span[0], span[1]):
            condition = history.condition[trial] if sets.shape[1] > 1 else 0
            if history.afresh[trial] or condition != tuned:
                _tune(exchange, sets[row, condition])
                seed = below(player.rng, 1 << 52) if playing else trial
                call(calls, RESTART if history.afresh[trial] else RETUNE, seed)
                tuned = condition
            node, steps = history.start[trial], 0
            most = task.max_steps if playing else history.steps[trial]
            while node != GOAL and steps < most:
                if node != shown:
                    shown = _show(task, node, before)
                _carry_over(before, after, history.afresh[trial] and steps == 0)
                before.latest[WAIT] = after.latest[WAIT] = 0 if steps else history.wait[trial]
                todo = WEIGH | LEARN
                if playing:
                    if call(calls, STEP, WEIGH) == INVALID or not _is_valid(exchange):
                        return INVALID
                    _choose(task, node, exchange.chances, player, condition, history, decision)
                    _pay(task, node, player.rng, history, trial, decision)
                    todo = LEARN
                edge, steps = history.edge[decision], steps + 1
                onward = task.leads_to[edge]
                if (following := node if onward == GOAL else onward) != shown_next:
                    shown_next = _show(task, following, after)
                _report(task, node, history, trial, decision, after)
                if appraising:
                    call(calls, APPRAISE, 0)
                    _keep_values(task, node, exchange, record, decision)
                todo |= END if onward == GOAL or steps == most else 0
                if playing:
                    call(calls, STEP, todo)
                else:
                    answer = call(calls, STEP, todo + DECISION * (decision + 1))
                    if answer == INVALID or not _is_valid(exchange):
                        return INVALID
                    record.chosen[row, decision] = exchange.chances[task.action[edge]]
                node, decision = onward, decision + 1
            history.steps[trial] = steps
    return decision


@inlined
def _tune(exchange: Exchange, parameters: Array) -> None:
    for place in range(len(parameters)):
        exchange.parameters[place] = parameters[place]
    for dial in range(len(exchange.dials)):
        exchange.words[exchange.dials[dial, 0]] = parameters[exchange.dials[dial, 1]]


@inlined
def _is_valid(exchange: Exchange) -> bool:
    return not exchange.checked or share_out(exchange.chances, exchange.before.offered)


@inlined
def _show(task: Task, node: int, percept: Percept) -> int:
    for part in range(len(percept.key)):
        percept.key[part] = task.situation[node]
    for action in range(len(percept.offered)):
        percept.offered[action] = False
    for edge in range(task.first_edge[node], task.first_edge[node + 1]):
        percept.offered[task.action[edge]] = True
        percept.option[task.action[edge]] = task.option[edge]
    return node


@inlined
def _carry_over(before: Percept, after: Percept, afresh: bool) -> None:
    """A decision's percept also tells of the latest action, as it does in a world."""
    for part in (ACTION, EVENT, OUTCOME):
        before.latest[part] = 0 if afresh else after.latest[part]


@inlined
def _report(
    task: Task, node: int, history: History, trial: int, decision: int, after: Percept
) -> None:
    edge, first = history.edge[decision], task.first_edge[node]
    after.latest[ACTION], after.latest[OUTCOME] = task.action[edge], history.outcome[decision]
    after.latest[FINISHED] = task.leads_to[edge] == GOAL
    after.latest[EVENT] = SCORED if task.leads_to[edge] == GOAL else MOVED
    if history.forgone.shape[1]:
        for action in range(len(after.forgone)):
            after.forgone[action] = np.nan
        for place in range(task.first_edge[node + 1] - first):
            after.forgone[task.action[first + place]] = history.forgone[trial, place]


@inlined
def _keep_values(task: Task, node: int, exchange: Exchange, record: Record, decision: int) -> None:
    first, future = task.first_edge[node], -np.inf
    for place in range(task.first_edge[node + 1] - first):
        record.values[decision, place] = exchange.values[0, task.action[first + place]]
    for action in range(len(exchange.chances)):
        if exchange.after.offered[action]:
            future = max(future, exchange.values[1, action])
    record.future[decision] = 0 if exchange.after.finished else future


@inlined
def _choose(
    task: Task,
    node: int,
    chances: Array,
    player: Player,
    condition: int,
    history: History,
    decision: int,
) -> None:
    edge, last = task.first_edge[node], task.first_edge[node + 1] - 1
    if uniform(player.rng) < player.lapses[condition]:
        edge += below(player.rng, last + 1 - edge)
    else:
        action = draw_action(player.rng, chances)
        while edge < last and task.action[edge] != action:
            edge += 1
    history.edge[decision] = edge


@inlined
def _pay(task: Task, node: int, rng: Array, history: History, trial: int, decision: int) -> None:
    """Where every outcome is shown, `history.forgone` comes with all that the person saw."""
    edge, first = history.edge[decision], task.first_edge[node]
    if history.shows[trial] == NOTHING:
        history.outcome[decision] = np.nan
    elif history.shows[trial] == EVERY and history.forgone.shape[1]:
        for place in range(task.first_edge[node + 1] - first):
            if math.isnan(history.forgone[trial, place]):
                history.forgone[trial, place] = _draw_payoff(rng, task, first + place)
        history.outcome[decision] = history.forgone[trial, edge - first]
        history.forgone[trial, edge - first] = np.nan
    else:
        history.outcome[decision] = _draw_payoff(rng, task, edge)


@inlined
def _draw_payoff(rng: Array, task: Task, edge: int) -> float:
    draw, low, high = uniform(rng), task.first_payoff[edge], task.first_payoff[edge + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if task.cumulative[middle] <= draw else (low, middle)
    return task.payoff[low]
