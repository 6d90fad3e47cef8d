"""One contract for every kind of agent in every world; mixed, saved and frozen teams."""

import os
import random
from pathlib import Path

import numpy as np
import pyibl
import pytest
from helpers import only_run, run, simulated, small

import iblgrid
from iblgrid import IblgridError, Team
from iblgrid.models import LEARNERS
from iblgrid.study import simulation
from iblgrid.study.simulation import Stretch, advance

GROWING = (".keys", ".options", ".instances", ".traces", ".q", ".habits", ".features")


class Wanderer:
    """It uses its own generator, and both global ones."""

    def __init__(self, rng):
        self.rng, self.learned = rng, []

    def act(self, percept):
        return (self.rng.integers(4) + random.randrange(4) + np.random.randint(4)) % 4  # noqa: NPY002

    def learn(self, percept):
        self.learned.append(percept.outcome)

    def end_episode(self):
        pass


def matcher():
    agent = pyibl.Agent(["x", "y", "action"], mismatch_penalty=5)
    agent.similarity(["x", "y"], pyibl.bounded_linear_similarity(0, 40))
    agent.populate([(5, 5, action) for action in range(4)], 0.4)
    return agent


KINDS = {
    "ibl": {},
    "dqn": {"replay_capacity": 200, "epsilon_decay": 0.7, "updates_per_episode": 2},
    "q": {},
    "random": {},
    "planner": {},
    "pyibl": {"model": matcher, "state": lambda percept: (percept.x, percept.y)},
    "custom": {"model": Wanderer},
    "habit": {},
    "q+habit": {},
    "ibl+habit": {},
    "ibl-softmax": {},
    "ibl-softmax+habit": {},
    "ibl-td": {},
}
WORLDS = {
    "targets": {"world": "targets", "fov": 3, "spawn": "common"},
    "rooms": {"world": "rooms", "agents": 3, "max_steps": 25, "tasks": 300, "spawn": "dynamic"},
}
STORABLE = ["ibl", "dqn", "q", "random", "planner"]
in_each_world = pytest.mark.parametrize("world", WORLDS)


def settings(kind, world, **more):
    return WORLDS[world] | {"learner": kind} | KINDS[kind] | more


def test_the_contract_covers_every_kind():
    assert list(KINDS) == list(LEARNERS)


@in_each_world
@pytest.mark.parametrize("kind", KINDS)
def test_a_team_plays_by_the_rules_and_by_its_seed(kind, world):
    one, same, other = (Team(seed=seed, **settings(kind, world)).train(3) for seed in (0, 0, 1))
    assert one.equals(same) and not one.equals(other)
    assert (one["wall_collisions"] + one["agent_collisions"] <= one["steps"]).all()
    assert one["steps"].between(1, 31).all() and (one["reward"] >= 0).all()


@in_each_world
@pytest.mark.parametrize("kind", STORABLE)
def test_a_run_in_stretches_equals_a_run_in_one(kind, world, monkeypatch):
    whole, played = only_run(**settings(kind, world, episodes=6)), None
    straight = advance(Stretch(whole, None, np.inf, keep_team=False))
    monkeypatch.setattr(simulation, "BATCH_STEPS", 1)
    for episodes in range(1, 7):
        played = advance(Stretch(whole, played, 0, keep_team=False))
        assert len(played.records) == episodes
    assert (played.records == straight.records).all()


@pytest.mark.slow
@in_each_world
@pytest.mark.parametrize("kind", STORABLE)
def test_a_world_and_seats_that_are_called_back_play_as_compiled_ones(kind, world, monkeypatch):
    """The planner is always called back, so what changes for it is the world that it reads."""
    compiled = simulated(**settings(kind, world, episodes=4))
    for module in ("_compiled", "models"):
        monkeypatch.setattr(f"iblgrid.{module}.calls.runs_compiled", lambda value: False)
    monkeypatch.setattr("iblgrid._compiled.calls._compiled_address", None)
    plain = simulated(**settings(kind, world, episodes=4))
    assert plain._fixed._callbacks and not compiled._fixed._callbacks  # the calls of the world
    assert (plain.records == compiled.records).all()


@in_each_world
@pytest.mark.parametrize("kind", ["ibl", "dqn", "q"])
def test_a_team_is_saved_whole_and_frozen_fast(kind, world):
    team = Team(**settings(kind, world) | ({"initial_value": 1} if kind == "q" else {}))
    novice = team.values(1)
    team.train(12)
    trained = team.values(1)
    team.save("team.npz")
    team.evaluate(3)
    assert not trained.equals(novice)
    assert team.values(1).equals(trained)
    loaded = Team.load("team.npz")
    assert loaded.values(1).equals(trained)
    assert not loaded.evaluate(3).equals(Team.load("team.npz", seed=1).evaluate(3))
    loaded.train(3)
    assert not loaded.values(1).equals(trained)


@pytest.mark.parametrize("more", [{}, {"learner": "q+habit"}, {"mismatch_penalty": 2}])
def test_a_saved_team_holds_no_spare_room(more):
    team = Team(**more)
    team.train(500)
    team.save("team.npz")
    with np.load("team.npz") as saved:
        tables = [name for name in saved.files if name.endswith(GROWING)]
        assert len(tables) >= 4 * 2
        assert max(len(saved[name]) for name in tables) < 5000  # the room is for 15,500 steps


def test_a_team_saved_twice_at_one_time_is_read_afresh():
    team = Team()
    for _ in range(2):
        team.train(5)
        team.save("team.npz")
        os.utime("team.npz", (0, 0))  # as a disk with a coarse clock might
        assert Team.load("team.npz").values().equals(team.values())


@pytest.mark.parametrize("kind", ["ibl", "q", "dqn"])
def test_looking_at_an_agent_changes_nothing(kind):
    Path("open.txt").write_text("0....\n.....\n.....\n....A")
    watched, unwatched = (Team("open.txt", learner=kind, **KINDS[kind]) for _ in range(2))
    for episodes in (1, 3, 20):
        watched.values()
        assert watched.train(episodes).equals(unwatched.train(episodes))
    watched.save("watched.npz"), unwatched.save("unwatched.npz")
    assert Path("watched.npz").read_bytes() == Path("unwatched.npz").read_bytes()


@in_each_world
def test_every_kind_can_sit_beside_every_other(world):
    kinds = list(KINDS)[:7]  # the others are variants of these
    seats = {f"seat{n}": {"learner": kind} | KINDS[kind] for n, kind in enumerate(kinds)}
    Path("map.txt").write_text("abcdefg\n.......\n0123456\n.......")
    own = {"world": world, "max_steps": 12} | ({"tasks": 1} if world == "rooms" else {})
    if world == "rooms":
        Path("map.txt").write_text("aaaaaaa\naaaaaaa\n0123456\n.......")
    assert len(Team("map.txt", **own, **seats).train(2)) == 14


def test_a_team_of_compiled_kinds_stays_compiled_and_each_seat_has_its_own_settings(monkeypatch):
    monkeypatch.setattr("iblgrid.models.calls.PythonSeat", None)
    mixed = {
        "team": "ibl, dqn,q,ibl",
        "noise": 0.5,
        "seat3.noise": 0.1,
        "discount": 0.5,
        "q.discount": 0.7,
    }
    seats = simulated(**mixed, episodes=3).seats
    assert (seats[0].memory.sigma, seats[3].memory.sigma) == (0.5, 0.1)
    assert (seats[1].training.discount, seats[2].discount) == (0.5, 0.7)


@pytest.mark.parametrize(
    ("world", "kind", "more", "episodes"),
    [
        ("targets", "ibl", {}, 300),
        ("targets", "q", {}, 1000),
        ("targets", "dqn", {"learning_rate": 1e-3, "epsilon_decay": 0.98, "target_period": 5}, 200),
        ("targets", "planner", {}, 20),
        ("rooms", "ibl", {}, 50),
        ("rooms", "q", {}, 200),
        ("rooms", "planner", {}, 1),
    ],
)
def test_learners_leave_chance_far_behind(world, kind, more, episodes):
    chance = Team(world=world, learner="random").train(100)["reward"].mean()
    late = (
        Team(world=world, learner=kind, **more)
        .train(episodes)
        .query(f"episode >= {episodes * 3 // 4}")
    )
    assert late["reward"].mean() > (2 if world == "targets" else 10) * chance


def test_the_planner_takes_the_best_assignment_by_shortest_paths():
    Path("map.txt").write_text("A..0.1B\n.#####.\n.......")
    assert Team("map.txt", learner="planner").train(1)[["target", "steps"]].to_numpy().tolist() == [
        ["A", 3],
        ["B", 1],
    ]
    Path("map.txt").write_text("0A.B\n1#..\n....")  # one must go round the other's target
    episodes = Team("map.txt", learner="planner").train(1)
    assert episodes[["target", "steps", "agent_collisions"]].to_numpy().tolist() == [
        ["A", 1, 0],
        ["B", 6, 0],
    ]


def test_q_learning_finds_the_discounted_values():
    Path("map.txt").write_text("0.A")
    team = Team("map.txt", learner="q", epsilon_decay=1, learning_rate=0.5)
    team.train(300)
    values = team.values()
    assert list(values["right"]) == pytest.approx([-0.01 + 0.9, 1])
    assert values["up"][1] == pytest.approx(-0.05 + 0.9)


def test_a_novice_replaces_one_agent_halfway():
    intact, probed = simulated(episodes=100), simulated(episodes=100, novice_seat=2)
    assert (intact.records[:50] == probed.records[:50]).all()
    clocks = [seat.memory.clock[0] for seat in probed.seats]
    assert clocks[1:3] == [
        probed.records["steps"][:, 1].sum(),
        probed.records["steps"][50:, 2].sum(),
    ]


def test_a_study_saves_its_teams_and_another_evaluates_one(cli):
    levels = "--only=rewards=uniform", "--only=spawn=common", "--only=fov=1"
    one = "specialization", "--maps=1", "--no-figures", *levels
    cli("run", *one, "--out", "trained")
    cli("run", *one, "--out", "trained", "--save-teams")
    (path,) = Path("trained/teams").iterdir()
    assert Team.load(path).values().equals(Team.after(simulated(spawn="common")).values())
    again = "--episodes", 20, "--replicates", 5, "--set", "frozen=true"
    cli("run", *one, *again, "--set", f"load={path}", "--out", "tested")
    cli("run", *one, *again, "--out", "novices")
    tested, novices = (iblgrid.load(folder).runs for folder in ("tested", "novices"))
    assert tested["efficiency"].min() > 2 * novices["efficiency"].max()
    assert tested["efficiency"].is_unique


def test_a_loaded_explorer_keeps_the_lower_epsilon():
    team = Team(learner="q", epsilon_decay=0.5)
    team.train(2)
    team.save("team.npz")
    epsilons = [
        Team.load("team.npz", **more)._simulation.seats[0].exploration.epsilon[0]
        for more in ({}, {"epsilon_start": 0})
    ]
    assert epsilons == [0.25, 0]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("team=ibl,dqn", "2 seats, but the world has 4"),
        ("team=ibl,ibl,ibl,dnq", "did you mean 'dqn'"),
        ("learner=sarsa", "unknown learner"),
        ("epsilon_start=0.5", "setting of dqn, q and q+habit, not of ibl"),
        ("dqn.discount=0.5", "the team is ibl"),
        ("seat4.decay=1", "no seat 4"),
        ("seat1.view=local", "setting of dqn"),
        ("novice_seat=4", "seats are 0 to 3"),
        ("learner=custom", "model is needed"),
        ("load=nothing.npz", "no saved team"),
        ("load=other.npz", "damaged"),
        ("load=team.npz", "it has a view of side 1, not 3"),
        ("load=rooms.npz", "8 seats"),
    ],
)
def test_a_bad_team_gets_one_line_before_anything_runs(refused, setting, cause):
    Team().save("team.npz"), Team(world="rooms").save("rooms.npz")
    np.savez("other.npz", code=np.array([os.getcwd], object))
    assert cause in refused("run", "specialization", "--set", setting)
    assert not Path("results").exists()


def test_a_trained_team_keeps_to_what_it_depends_on():
    team = Team()
    team.save("team.npz")
    for call, cause in [
        (lambda: team.train(1, fov=3), "a view of side 1, not 3"),
        (lambda: Team.load("team.npz", decay=1), "it has decay 0.5, not 1"),
        (lambda: team.train(1, noise=1), "unknown setting of the world 'noise'"),
    ]:
        with pytest.raises(IblgridError, match=cause):
            call()
    assert set(team.evaluate(2, map=5, spawn="common")["map"]) == {5}
    with pytest.raises(IblgridError, match="cannot be saved"):
        Team(engine="reference").save("team.npz")


def test_a_users_model_sees_each_outcome_and_the_callers_generators_are_restored():
    state = random.getstate()
    team = Team(learner="custom", model=Wanderer)
    episodes = team.train(2)
    assert random.getstate() == state
    assert (
        len(team._simulation.seats[0].model.learned) == episodes.query("agent == 0")["steps"].sum()
    )


class Faulty(Wanderer):
    def act(self, percept):
        return 1 // 0


def test_an_exception_in_a_users_model_names_the_run_and_keeps_the_others():
    meanings = {"model": {"fine": {"model": Wanderer}, "faulty": {"model": Faulty}}}
    design = iblgrid.Design(
        factors={"model": ["fine", "faulty"]},
        meanings=meanings,
        maps=2,
        settings={"learner": "custom", "episodes": 2},
    )
    with pytest.raises(
        IblgridError, match=r"model=faulty map=0 .*ZeroDivisionError.*test_teams.py, line"
    ):
        run(design, jobs=1)
    assert list(iblgrid.load("out").runs["model"]) == ["fine", "fine"]


class Fatal(Wanderer):
    def act(self, percept):
        os._exit(1)


def test_a_worker_that_dies_is_reported():
    with pytest.raises(IblgridError, match="worker process died"):
        run(small(learner="custom", model=Fatal), jobs=2)


def test_models_that_differ_only_in_what_they_capture_are_not_taken_for_one():
    def always(move):
        class Always(Wanderer):
            def act(self, percept):
                return move

        return Always

    identities = [
        only_run(learner="custom", model=always(move)).condition.identity for move in (0, 1, 0)
    ]
    assert identities[0] == identities[2] != identities[1]


def test_a_model_cannot_be_named_into_running():
    with pytest.raises(IblgridError, match="--models"):
        only_run(learner="custom", model="os.system")
