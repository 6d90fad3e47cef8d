from itertools import product

import numpy as np
import pytest
from helpers import DOWN, LEFT, RIGHT, UP, ByHand, played, world_on
from hypothesis import given, strategies as st

from iblgrid.models import IBL, Random
from iblgrid.worlds import Rooms, Targets
from iblgrid.worlds.generator import SHIPPED, generate_map, target_map
from iblgrid.worlds.maps import NOWHERE
from iblgrid.worlds.percept import HIT_AGENT, HIT_WALL, MOVED, SCORED


def started(kind, text, **settings):
    world = world_on(kind, text, **settings)
    world.reset(0)
    return world


def test_a_contested_cell_goes_to_each_agent_half_the_time():
    world, wins = world_on(Targets, "0.1\nA.B"), 0
    for _ in range(10_000):
        world.reset(0)
        world.step(RIGHT, LEFT)
        assert sorted(world._event) == [MOVED, HIT_AGENT]
        wins += world.cell[0] == 1
    assert abs(wins / 10_000 - 0.5) < 0.02


def test_no_joint_action_puts_two_agents_on_one_cell():
    world = world_on(Targets, "01.2\n....\nA..B")
    for actions in list(product(range(4), repeat=3)) * 20:
        world.reset(0)
        world.step(*actions)
        assert len(set(world.cell)) == 3
        assert list(np.flatnonzero(world.occupants)) == sorted(world.cell)


def test_swaps_and_edges_are_collisions_that_replace_the_step_cost():
    world = started(Targets, "01\n#.\nAB")
    world.step(RIGHT, LEFT)
    assert list(world._event) == [HIT_AGENT] * 2
    world.step(DOWN, UP)
    assert list(world._event) == [HIT_WALL] * 2
    assert list(world.cell) == [0, 1]
    world.step(LEFT, DOWN)
    assert list(world._outcome) == [-0.05, -0.01]
    assert world.record[0].tolist() == (0, 3, 2, 1, NOWHERE)


def test_an_agent_that_arrives_is_paid_once_blocks_and_stays_visible():
    world = started(Targets, "0A.1.B", fov=3)
    assert world.step(RIGHT, LEFT)
    assert (world._event[0], world._outcome[0]) == (SCORED, 1)
    world.step(LEFT, LEFT)
    assert list(world._event) == [SCORED, HIT_AGENT]
    assert world.percept(1).situation == (1, 2)
    assert [world.step(LEFT, RIGHT) for _ in range(3)] == [True, True, False]
    assert world.record.tolist() == [(1, 1, 0, 0, 0), (1, 5, 0, 1, 1)]


def test_an_agent_that_has_arrived_stops_learning():
    seats, records = played(Targets(), IBL(), 50)
    assert [seat.memory.clock[0] for seat in seats] == list(records["steps"].sum(axis=0))
    assert records["steps"].min() < records["steps"].max() == 31


def test_spawns_rotate():
    common, distinct = (world_on(Targets, "0123.A", spawn=s) for s in ("common", "distinct"))
    for episode in range(9):
        common.reset(episode), distinct.reset(episode)
        assert list(common.cell) == [episode % 4] * 4
        assert list(distinct.cell) == [(agent + episode) % 4 for agent in range(4)]


@pytest.mark.parametrize(("spawn", "arrangements"), [("common", 4), ("distinct", 24)])
def test_random_spawns_take_every_arrangement(spawn, arrangements):
    world, seen = world_on(Targets, "0123.A", spawn=spawn, spawn_order="random"), set()
    for _ in range(400):
        world.reset(0)
        seen.add(tuple(world.cell))
    assert len(seen) == arrangements


def test_a_situation_holds_teammates_within_the_view_by_identity():
    text = "0.2.A\n.1..3"
    assert started(Targets, text).percept(1).situation == (6,)
    assert started(Targets, text, fov=3).percept(1).situation == (0, 6, 2, NOWHERE)
    assert started(Targets, text, fov=3).percept(0).teammates == [(1, 1)]


@pytest.mark.parametrize("fov", [1, 3, 5])
def test_a_frame_holds_exactly_what_a_situation_does(fov):
    world, pairs = ByHand(Targets(fov=fov, spawn="common")), set()
    for episode, actions in enumerate(np.random.default_rng(0).integers(4, size=(40, 10, 4))):
        world.reset(episode)
        for joint in actions:
            percept = world.percept(2)
            pairs.add((percept.situation, (percept.x, percept.y, percept.window.tobytes())))
            world.step(*joint)
    assert len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1] for pair in pairs}) > 20


def test_the_shipped_maps_are_the_generators():
    assert [target_map(n) for n in range(SHIPPED)] == [
        generate_map(n, "clustered") for n in range(11)
    ]


@given(st.integers(0, 10**6))
def test_generated_maps_keep_the_rules(number):
    clustered, spread = target_map(number), target_map(number, "spread")
    assert (clustered.walls == spread.walls).all()
    assert clustered.targets == spread.targets
    assert clustered.walls.shape == (11, 11)
    assert 2 <= clustered.walls[1:-1, 1:-1].sum() == clustered.walls.sum() - 40 <= 20
    assert max(np.ptp(part) for part in np.divmod(clustered.spawns, 11)) <= 2
    for layout in (clustered, spread):
        assert len(layout.spawns) == len(layout.targets) == 4
        assert all(layout.distances(s)[t] >= 2 for s in layout.spawns for t in layout.targets)
    values = Targets(rewards="dirichlet").values(clustered)
    assert list(values) == list(Targets(rewards="dirichlet", fov=3).values(spread))
    assert values.sum() == pytest.approx(1)
    assert np.sort(values)[-1] >= 2 * np.sort(values)[-2]


def test_the_four_rooms_are_laid_out_as_in_the_thesis():
    layout = Rooms().layout(0)
    assert layout.walls.shape == (20, 35)
    assert list(np.bincount(layout.place[layout.place >= 0])) == [17 * 8] * 4
    assert [list(np.flatnonzero(~layout.walls[y])) for y in (8, 11)] == [[8, 26]] * 2
    assert [divmod(c, 35) for c in layout.spawns] == [
        (y, x) for x in (15, 16, 18, 19) for y in (9, 10)
    ]
    assert {divmod(c, 35) for c in layout.spawn_area} == set(product((9, 10), range(12, 22)))
    assert list(Rooms(agents=4).static_spawns(layout)) == list(layout.spawns[2:6])
    assert [layout.nearest_place(cell) for cell in layout.spawns] == [0, 2, 0, 2, 1, 3, 1, 3]


def test_tasks_reappear_on_empty_room_cells_and_are_counted():
    world, rng = world_on(Rooms, "AAA#BB\n.0.1..", tasks=3), np.random.default_rng(0)
    world.reset(0)
    for _ in range(300):
        before = world.task.copy()
        world.step(*rng.integers(4, size=2))
        assert list(world._outcome) == list(before[world.cell])
        assert world.task.sum() == world.task[world.room != NOWHERE].sum() == 3
        assert not world.task[world.cell].any()
    assert list(world.tally.sum(axis=1)) == list(world.record["reward"])
    assert world.tally.sum() > 20
    for agent, room in enumerate(world.record["place"]):
        assert world.done_in[agent, room] == world.done_in[agent].max()


def test_spawns_turn_dynamic_only_after_a_switch():
    def starts(settings, episode):
        world = ByHand(settings)
        world.reset(episode)
        assert len(set(world.cell)) == 8
        assert set(world.cell) <= set(settings.layout(0).spawn_area)
        return list(world.cell) == list(settings.layout(0).spawns)

    switching = Rooms(episodes=10, after_switch=0.4)
    assert (switching.length, switching.measured) == (14, 1)
    assert starts(switching, 9) and not starts(switching, 10)
    assert starts(Rooms(episodes=10), 10) and not starts(Rooms(spawn="dynamic"), 0)


def test_a_random_team_completes_about_twelve_tasks():
    _, records = played(Rooms(), Random(), 300)
    assert 11 < records["reward"].sum(axis=1).mean() < 14
    assert (records["steps"] == 300).all()


def test_the_compact_state_is_the_nearest_visible_task_or_else_the_cell():
    world = started(Rooms, "AA#AAA\nAA#0AA\nAAAAAA", tasks=1, window=5)
    world.task[:] = 0
    world.task[7] = 1  # behind the wall
    assert world.percept(0).situation == (9,)
    world.task[[5, 10]] = 1
    assert world.percept(0).tasks == [(2, -1), (1, 0)]
    assert world.percept(0).situation == (-1 - 13,)


def test_the_whole_view_holds_exactly_what_a_frame_does():
    world, pairs = ByHand(Rooms(tasks=100)), set()
    world.reset(0)
    for joint in np.random.default_rng(0).integers(4, size=(500, 8)):
        world.step(*joint)
        for agent in range(8):
            pairs.add((world.full_situation(agent).tobytes(), world.stage.frames[agent].tobytes()))
    assert len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1] for pair in pairs}) > 1000
