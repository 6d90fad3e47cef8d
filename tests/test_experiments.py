"""A team as one continuous run, the settings of follow-up studies, and recombined teams."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import DOWN, LEFT, RIGHT, UP, run, simulated, world_on
from hypothesis import given, settings, strategies as st
from scipy import stats

import iblgrid
from iblgrid import IblgridError, Team
from iblgrid.worlds import Rooms, Targets

SETUPS = [
    {},
    {"learner": "q", "spawn": "common", "spawn_order": "random", "fov": 3},
    {"novice_seat": 1, "remove_seat": 2, "remove_at": 0.7, "episodes": 12, "lapse": 0.1},
    {"world": "rooms", "agents": 2, "max_steps": 20, "episodes": 6, "after_switch": 1},
    {"world": "exes", "recall": "last-round"},
    {"engine": "reference", "max_steps": 5},
]


@pytest.mark.parametrize("setup", SETUPS)
@settings(max_examples=4)
@given(pieces=st.lists(st.integers(1, 6), min_size=2, max_size=4))
def test_training_in_pieces_with_looks_between_equals_training_at_once(setup, pieces):
    team, parts = Team(**setup), []
    for episodes in pieces:
        parts.append(team.train(episodes))
        if "engine" not in setup:
            team.evaluate(episodes + 6)
    assert pd.concat(parts, ignore_index=True).equals(Team(**setup).train(sum(pieces)))


def test_a_team_is_the_run_that_a_design_plays():
    table = Team(fov=3).train(40)
    assert list(table["steps"]) == list(simulated(fov=3, episodes=40).records["steps"].ravel())


@pytest.mark.parametrize("setup", [{}, {"learner": "q", "epsilon_start": 0, "learning_rate": 0.6}])
def test_evaluation_matches_continued_training_over_eleven_maps(setup):
    scores = []
    for number in range(11):
        team = Team(number, **setup)
        team.train(1000)
        evaluated = iblgrid.coordination(team.evaluate(200)).item()
        scores.append((evaluated, iblgrid.coordination(team.train(200)).item()))
    evaluated, trained = np.mean(scores, axis=0)
    assert abs(evaluated - trained) < 0.05 and trained > 0.2  # two failures would agree too


def test_evaluating_leaves_every_array_of_the_team_as_it_was():
    team = Team(team=["ibl", "q", "habit", "ibl"], fov=3, novice_seat=0, episodes=40)
    team.train(15)
    team.save("before.npz")
    first, second = team.evaluate(30), team.evaluate(30)
    team.save("after.npz")
    assert Path("before.npz").read_bytes() == Path("after.npz").read_bytes()
    assert not first["steps"].equals(second["steps"])
    assert len(iblgrid.coordination(pd.concat([first, second]))) == 2


def test_a_column_that_splits_a_team_changes_no_team_metric():
    episodes = Team().train(200).assign(late=lambda table: table["episode"] >= 100)
    split = episodes.assign(role=episodes["agent"] % 2, name=episodes["agent"].astype(str))
    for metric in (iblgrid.coordination, iblgrid.division_of_labour):
        assert metric(split).equals(metric(episodes)) and len(metric(split)) == 2
    assert len(iblgrid.efficiency(split)) == 8


@pytest.mark.parametrize("spawn", ["common", "distinct"])
def test_with_more_agents_than_targets_coordination_is_filling_them_all(spawn):
    design = iblgrid.Design(settings={"agents": 6, "spawn": spawn, "episodes": 150}, maps=2)
    results = run(design)
    full = (
        results.episodes.groupby(["map", "episode"])["target"].count().eq(4).groupby("map").mean()
    )
    assert full.max() > 0.1
    assert list(results.runs["coordination"]) == pytest.approx(list(full))
    assert list(iblgrid.coordination(results.episodes)) == pytest.approx(list(full))


def paid(table):
    return table.dropna().groupby("target", observed=True)["reward"].unique().map(list).to_dict()


def test_payoffs_are_set_changed_and_reshuffled():
    Path("map.txt").write_text("A0B")
    walker = {"learner": "random", "max_steps": 9}
    changing = {"payoffs": "3, 1", "change_at": [30, 60], "later_payoffs": [[1, 3], [0, -2]]}
    table = Team("map.txt", **walker, **changing).train(90)
    stretches = [paid(table[table["episode"] // 30 == number]) for number in range(3)]
    assert stretches == [{"A": [3], "B": [1]}, {"A": [1], "B": [3]}, {"A": [0], "B": [-2]}]
    table = Team("map.txt", **walker, payoffs=[3, 1], shuffle_payoffs=True).train(90)
    assert [sorted(values) for values in paid(table).values()] == [[1, 3]] * 2


@pytest.mark.parametrize(("trained", "pay", "agents"), [(20, 1, 4), (30, 1, 4), (40, 0.1, 3)])
def test_evaluating_and_loading_keep_a_team_where_it_is_in_its_schedule(trained, pay, agents):
    schedule = {"change_at": 30, "later_payoffs": [0.1] * 4, "remove_seat": 0, "episodes": 60}
    team = Team(**schedule)
    team.train(trained)
    team.save("team.npz")
    for each in (team, Team.load("team.npz")):
        table = each.evaluate(50)
        assert set(table["reward"]) <= {0, pay} and len(table) == 50 * agents
        assert each.train(1)["episode"].iloc[0] == trained
    assert Team.load("team.npz", remove_seat=1).train(1)["episode"].iloc[0] == 0
    with pytest.raises(IblgridError, match="schedule"):
        team.evaluate(1, payoffs=[5] * 4)


def test_a_team_saved_over_a_studys_own_survives_a_fresh_start():
    design = iblgrid.Design(settings={"episodes": 3}, maps=1)
    run(design, save_teams=True)
    (path,) = Path("out/teams").iterdir()
    Team.load(path).save(path)
    mine = path.read_bytes()
    run(design, save_teams=True, fresh=True)
    assert Path("out/edited/teams", path.name).read_bytes() == mine != path.read_bytes()


def test_the_teams_share_reaches_agents_that_arrived_earlier_and_those_that_never_do():
    outcomes = {}

    class Rightwards(iblgrid.Model):
        def act(self, percept):
            return RIGHT

        def learn(self, percept):
            outcomes.setdefault(percept.agent, []).append(percept.outcome)
            assert percept.collided == (percept.agent == 2)

    Path("map.txt").write_text("0A##\n1..B\n2#.C")
    sharing = {"payoffs": [3, 6, 100], "team_share": 0.5, "max_steps": 4}
    table = Team("map.txt", learner=Rightwards, **sharing).train(1)
    assert list(table["reward"]) == pytest.approx([3, 4.5, 1.5])
    expected = [[3], [-0.01, -0.01, 4.5], [-0.05, -0.05, -0.05, 1.45]]
    assert [outcomes[agent] for agent in range(3)] == [pytest.approx(each) for each in expected]
    env, totals = iblgrid.parallel_env("map.txt", **sharing), np.zeros(3)
    env.reset()
    while env.agents:
        totals += list(env.step(dict.fromkeys(env.agents, RIGHT))[1].values())
    assert list(totals) == pytest.approx(list(map(sum, expected)))


def test_sight_differs_by_seat_and_a_broadcast_names_the_targets_taken():
    world = world_on(Targets, "01.2\nA..B", fov_by_seat=[(0, 3), (2, 5)], broadcast=True)
    world.reset(0)
    assert [world.percept(a).situation[:3] for a in range(3)] == [
        (0, 1, -1),
        (-1, 1, -1),
        (-1, 1, 3),
    ]
    assert [world.percept(a).teammates for a in range(3)] == [[(1, 0)], [], [(-2, 0)]]
    before = world.percept(1)
    world.step(UP, UP, DOWN)
    assert (sum(before.situation[3:]), sum(world.percept(1).situation[3:])) == (0, 1)
    assert world.percept(1).window[3:].sum(axis=(1, 2)).tolist() == [0, 1]
    assert simulated(**{"seat1.fov": 3}, episodes=1).world.sides() == [1, 3, 1, 1]


def test_a_narrow_window_in_a_wide_one_sees_what_it_would_alone():
    room = "AAAAAAA\nAA0A1AA\nAAAAAAA\nAAAAAAA"
    mixed = world_on(Rooms, room, window_by_seat=[(0, 3)], tasks=9)
    narrow = world_on(Rooms, room, window=3, tasks=9)
    seen = 0
    for joint in np.random.default_rng(0).integers(4, size=(60, 2)):
        for world in (mixed, narrow):
            world.step(*joint) if world.active.any() else world.reset(0)
        assert mixed.percept(0).tasks == narrow.percept(0).tasks
        seen += len(narrow.percept(0).tasks)
    assert seen


def test_the_rooms_count_tasks_whatever_they_pay_and_charge_their_costs():
    table = Team(world="rooms", payoffs=[5, 5, 5, 5], team_share=0.25).train(3)
    assert table["reward"].sum() == pytest.approx(5 * table["tasks"].sum()) and table["tasks"].sum()
    assert (table["reward"] != 5 * table["tasks"]).any()
    world = world_on(Rooms, "AAA#\n.01.", tasks=1, step_cost=0.1, collision_cost=1)
    world.reset(0)
    world.step(LEFT, DOWN)
    assert [world.percept(agent).outcome for agent in range(2)] == [-0.1, -1]


@pytest.mark.parametrize("delay", [0, 3])
def test_a_task_reappears_in_its_room_after_the_delay(delay):
    world = world_on(Rooms, "AAAA#BBBB\n0........", tasks=2, new_task="same-room", task_delay=delay)
    world.reset(0)
    world.task[:] = 0
    world.task[[0, 8]] = 1
    counts = []
    for _ in range(5):
        world.step(UP)
        counts.append((world.task[:4].sum(), world.task[5:9].sum()))
    assert counts == [(0, 1)] * delay + [(1, 1)] * (5 - delay)


def test_the_map_is_a_factor():
    Path("near.txt").write_text("0A\n1B")
    factors = {"map": ["near.txt", 3]}
    results = run(iblgrid.Design(factors=factors, settings={"episodes": 20}, replicates=3))
    agents = results.episodes.groupby("map_level")["agent"].nunique()
    assert agents.to_dict() == {"3": 4, "near.txt": 2}
    lead = results.contrasts.query("metric == 'coordination'").iloc[0]
    assert lead["n"] == 3 and lead["effect"] < -0.5
    Path("near.txt").write_text("0.A\n1.B")
    assert iblgrid.report("out", figures=False).team(map_level="near.txt").values().shape[0] == 2
    with pytest.raises(IblgridError, match="has changed"):
        run(results.design)


@pytest.mark.parametrize(
    "world", [{"fov": 3}, {"world": "rooms", "max_steps": 30}, {"world": "el-farol"}]
)
def test_a_removed_agent_leaves_the_world_and_the_tables(world):
    design = iblgrid.Design(settings=world | {"remove_seat": 1, "episodes": 8}, maps=1)
    results = run(design)
    seats = results.episodes.groupby("episode")["agent"].apply(set)
    assert [1 in each for each in seats] == [True] * 4 + [False] * 4
    simulation = simulated(**design.settings)
    if hasattr(simulation.world, "occupants"):
        assert simulation.world.occupants.sum() == len(seats[7])
        results.replay("last.png")


def test_an_interaction_is_a_difference_of_contrasts_within_each_map():
    factors = {"spawn": ["common", "distinct"], "fov": [1, 3, 5], "noise": [0.25, 0.1]}
    results = run(iblgrid.Design(factors=factors, settings={"episodes": 40}, maps=4))
    means = results.runs.groupby(["spawn", "fov", "map"])["efficiency"].mean()
    gain = {spawn: means[spawn][5] - means[spawn][1] for spawn in factors["spawn"]}
    by_map = gain["distinct"] - gain["common"]
    table = results.contrasts.set_index(["factor", "level", "baseline", "metric"]).sort_index()
    found = table.loc["spawn x fov", "distinct x 5", "common x 1", "efficiency"]
    interval = stats.ttest_1samp(by_map, 0).confidence_interval()
    assert list(found) == pytest.approx([by_map.mean(), *interval, 4])
    main = iblgrid.contrast(results.runs, "efficiency", "fov", 5, 1)
    assert list(table.loc["fov", "5", "1", "efficiency"]) == pytest.approx(list(main))
    assert len(results.figure("interactions").axes) == 3


def test_any_seat_of_a_saved_team_takes_any_seat():
    team = Team(team=["q", "ibl", "ibl", "ibl"], fov=3, seed=3)
    team.train(80)
    team.save("team.npz")
    mixed = Team(fov=3, learner="habit", **{"seat2.load": "team.npz:0", "seat3.load": "team.npz:1"})
    assert repr(mixed).startswith("<Team of habit, habit, q, ibl")
    assert mixed.values(2).equals(team.values(0)) and mixed.values(3).equals(team.values(1))
    with_novice = Team.load("team.npz", **{"seat1.load": "none"})
    assert with_novice.values(2).equals(team.values(2))
    assert with_novice.values(1).equals(Team(fov=3).values(1))


def test_a_novice_in_a_loaded_team_is_like_the_agent_that_it_replaces():
    Team(team=["ibl", "q", "q", "ibl"], default_utility=3, frozen=True).save("team.npz")
    novices = {"seat0.load": "none", "seat2.load": "none"}
    team = Team.load("team.npz", **novices)
    assert repr(team).startswith("<Team of ibl, q, q, ibl")
    assert set(team.values(0)["up"]) == {3}
    team.train(5)
    assert set(team.values(0)["up"]) != {3} == set(team.values(3)["up"])  # only the novice learns
    other = Team.load("team.npz", **novices, **{"seat2.learner": "habit"})
    assert repr(other).startswith("<Team of ibl, q, habit, ibl")


@pytest.mark.parametrize("thawed", [{}, {"frozen": False}])
def test_a_frozen_agent_stays_frozen_when_it_is_loaded(thawed):
    Team(**{"seat0.frozen": True}).save("team.npz")
    team = Team.load("team.npz", **thawed)
    before = team.values(0)
    team.train(5)
    assert team.values(0).equals(before) == (not thawed)


def test_no_agent_is_loaded_into_a_seat_that_has_been_removed():
    team = Team(episodes=10, remove_seat=3)
    team.save("before.npz"), team.train(10), team.save("after.npz")
    guest = {"seat3.load": "before.npz"}
    with pytest.raises(IblgridError, match=r"seat3\.load would have no effect"):
        Team.load("after.npz", **guest)
    with pytest.raises(IblgridError, match=r"cannot visit 1: seat3\.load would have no effect"):
        iblgrid.cross_play(["before.npz", "after.npz"], 2)
    for loaded in (
        Team.load("before.npz", **guest),
        Team.load("after.npz", remove_seat="none", **guest),
    ):
        assert loaded.evaluate(1)["agent"].tolist() == [0, 1, 2, 3]


def test_a_trained_agent_refuses_its_choices_in_another_order():
    team = Team(world="game", choices=["stag", "hare"], payoffs=[[1, 1], [0, 0]])
    team.save("team.npz")
    swapped = {"choices": ["hare", "stag"], "payoffs": [[0, 0], [1, 1]]}
    for attempt in (
        lambda: Team.load("team.npz", **swapped),
        lambda: team.evaluate(1, **swapped),
        lambda: iblgrid.cross_play([team, Team(world="game", **swapped)], 1),
    ):
        with pytest.raises(IblgridError, match=r"the actions \(\w+, \w+\), not \("):
            attempt()


@pytest.mark.parametrize("guests", [[], [-1], [4]])
def test_guests_must_be_seats(guests):
    with pytest.raises(IblgridError, match="seats 0 to 3"):
        iblgrid.cross_play([Team(), Team()], 1, guests=guests)


@pytest.mark.slow
def test_a_local_view_transfers_to_a_map_of_another_size():
    Path("small.txt").write_text("AAAAA\nAAAAA\n.0.1.\nAAAAA")
    local = {"world": "rooms", "learner": "dqn", "view": "local", "agents": 2, "tasks": 5}
    team = Team(**local, max_steps=40)
    team.train(3)
    team.save("team.npz")
    moved = Team.load("team.npz", "small.txt", max_steps=9)
    assert (moved._simulation.seats[0].weights == team._simulation.seats[0].weights).all()
    assert len(moved.train(2)) == len(team.evaluate(2, "small.txt")) == 4
    with pytest.raises(IblgridError, match="load it there"):
        team.train(1, "small.txt")


def test_teams_play_better_with_their_own_conventions_than_with_anothers():
    teams = {
        name: Team(world="exes", seed=seed, default_utility=4.4)
        for seed, name in enumerate("abcdef")
    }
    takes_high = {
        name: team.train(200)["choice"].iloc[-2] == "high" for name, team in teams.items()
    }
    crossed = iblgrid.cross_play(teams, 40)
    matrix = crossed.matrix("efficiency")
    assert len(set(takes_high.values())) == 2
    for host, guest in matrix.stack().index:
        assert (matrix.loc[host, guest] > 0.7) == (takes_high[host] == takes_high[guest])
    assert crossed.figure().axes


def test_each_cell_of_cross_play_is_that_mixtures_own_result():
    files = {name: f"{name}.npz" for name in "cab"}
    for seed, file in enumerate(files.values()):
        (team := Team(seed, seed=seed)).train(60)
        team.save(file)
    with pytest.raises(IblgridError, match="cannot be called None"):
        iblgrid.cross_play(files | {None: "a.npz"})
    table = iblgrid.cross_play(files, 20, guests=[3], map=1).table
    assert len(table) == 9
    for row in table.itertuples():
        mixture = Team.load(files[row.host], 1, **{"seat3.load": f"{files[row.guest]}:3"})
        played = mixture.evaluate(20)
        for metric in (iblgrid.efficiency, iblgrid.specialization, iblgrid.coordination):
            assert getattr(row, metric.__name__) == pytest.approx(metric(played).item())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"payoffs": [1, 2]}, "payoffs has 2 numbers, but the map has 4 targets"),
        ({"payoffs": [1] * 4, "rewards": "dirichlet"}, "no effect"),
        ({"change_at": 1000, "later_payoffs": [1] * 4}, "the last episode is 999"),
        ({"change_at": [5, 9], "later_payoffs": [1] * 4}, "2 episodes, but later_payoffs has 1"),
        ({"later_payoffs": [[1, 2], [3]]}, "equally long"),
        ({"concentration": 1}, "concentration would have no effect with uniform rewards"),
        ({"remove_at": 0.2}, "no effect without remove_seat"),
        ({"shuffle_payoffs": True}, "all equal"),
        ({"seat4.fov": 3}, "no seat 4"),
        ({"seat1.fov": 2}, "odd"),
        ({"remove_seat": 4}, "seats are 0 to 3"),
        ({"world": "exes", "remove_seat": 0}, "cannot go on"),
        ({"seat0.load": "team.npz:9"}, "seats 0 to 3, not 9"),
        ({"seat0.load": "team.npz", "world": "rooms"}, "does not fit: it has world targets"),
        ({"seat0.load": "team.npz", "seat0.learner": "q"}, "it has learner ibl, not q"),
        ({"world": "game", "agents": 3, "payoffs": [[1, 0], [0, 1]]}, "2 x 2 x 2 x 3"),
        ({"world": "el-farol", "capacity": [1, 2]}, "capacity has 2 numbers"),
    ],
)
def test_a_bad_experiment_gets_one_line_before_anything_runs(settings, cause):
    Team().save("team.npz")
    with pytest.raises(IblgridError, match=cause):
        iblgrid.Design(settings=settings).conditions()
