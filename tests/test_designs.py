"""A researcher's own maps and designs."""

import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, run, small, tables
from hypothesis import example, given, strategies as st
from PIL import Image

import iblgrid
from iblgrid import Design, IblgridError, Team
from iblgrid.replications import STUDIES
from iblgrid.study.manifest import Manifest
from iblgrid.study.store import Store
from iblgrid.worlds.maptext import parse_map

MAP = "#######\n#A.0..#\n#.#1#.#\n#....C#\n#######\n"
ROOMS = "AAAA#BBBB\nAAAA#BBBB\n#.#####.#\n..+0+1+..\n"


def write(name, text):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize(
    "text",
    [
        MAP.replace("\n", "\r\n"),
        MAP.replace("\n", "\r"),
        "\ufeff" + MAP,
        MAP.replace("\n", "  \t\n"),
        "\n \n" + MAP + "\n\n",
        MAP.rstrip(),
        MAP.lower(),
        "".join("    " + row + "\n" for row in MAP.split()),
        *("\n".join(map(separator.join, MAP.split())) for separator in " ,;\t"),
    ],
)
def test_a_map_as_people_save_it_equals_the_clean_one(text):
    assert Design(maps=[write("map.txt", text)]).layouts == [MAP]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n" + MAP.replace("#....C#", "#...C#"), "line 5, column 7: this row has 6 cells, not 7"),
        (MAP.replace("0.", "0?"), "line 2, column 5: unknown character '?'"),
        (MAP.replace("0.", "0 "), "line 2, column 5: unknown character ' '"),
        (MAP.replace("0.", "0\x1b"), r"unknown character '\x1b'"),
        (MAP.replace("1", "0"), "line 3, column 4: a second spawn 0"),
        (MAP.replace("C", "A").replace("0.", "0B"), "line 4, column 6: a second target A"),
        (
            MAP.replace("#A.", "#A#").replace("#.#1", "###1"),
            "line 2, column 2: target A cannot be reached",
        ),
        ("0AB", "line 1, column 3: target B cannot be reached from the spawn at line 1, column 1"),
        ("..A", "too few spawns"),
        ("0..", "no target"),
        ("", "is empty"),
        ("0A" + "." * 254, "255 cells a side"),
        ("." * 2_000_000, "larger than the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_map_is_named_with_its_place(refused, text, cause):
    line = refused("map", write("map.txt", text))
    assert cause in line and "map.txt" in line


def test_too_few_spawns_for_the_agents(refused):
    assert "3 are needed" in refused("map", write("map.txt", MAP), "--set", "agents=3")


@given(st.text("#.AB*01@+ ,\n\r?é", max_size=40))
@example(MAP)
def test_any_text_is_a_playable_map_or_a_clear_error(text):
    for world in ({"world": "targets"}, {"world": "rooms", "tasks": 1}):
        must_play = text == MAP and world["world"] == "targets"
        with contextlib.suppress(() if must_play else IblgridError):
            episodes = Team(write("map.txt", text), max_steps=9, **world).train(2)
            assert episodes["steps"].between(1, 9).all()
            assert parse_map(str(parse_map(text))) == parse_map(text)


@pytest.mark.parametrize(
    ("text", "says"), [(MAP, "2 targets, 2 spawns"), (ROOMS, "2 rooms, 2 spawns")]
)
def test_the_map_command_checks_and_draws(cli, text, says):
    assert says in cli("map", write("mine.txt", text)).stdout
    assert Image.open("mine.map.png").width > 300


def test_any_number_of_agents_and_targets():
    write("map.txt", "\n".join(["AZ" + "*" * 28, "." * 30, "@" * 30]))
    episodes = Team("map.txt", learner="planner", fov=5).train(1)
    assert sorted(episodes["target"]) == sorted(["A", "Z", *(f"T{n}" for n in range(1, 29))])
    assert len(Team("map.txt", fov=7).train(3)) == 90


DESIGN = """
name = "mine"
maps = ["map.txt", "other.txt"]
replicates = 2
[settings]
episodes = 20
seat1.noise = 0.5
[factors]
decay = [0.25, 1]
sight = ["blind", "sharp"]
[meanings.sight]
blind = { fov = 1 }
sharp = { fov = 5, seat0.learner = "q" }
"""


@pytest.fixture
def design_file():
    Path("folder").mkdir()
    write("folder/map.txt", MAP), write("folder/other.txt", MAP.replace("C", "B"))
    return write("folder/design.toml", DESIGN)


def test_a_toml_design_equals_the_same_in_python(cli, design_file):
    assert "blind" in cli("run", design_file).stdout
    meanings = {"blind": {"fov": 1}, "sharp": {"fov": 5, "seat0.learner": "q"}}
    design = Design(
        name="mine",
        maps=["folder/map.txt", "folder/other.txt"],
        replicates=2,
        settings={"episodes": 20, "seat1": {"noise": 0.5}},
        factors={"decay": [0.25, 1], "sight": ["blind", "sharp"]},
        meanings={"sight": meanings},
    )
    results = run(design)
    assert tables("out") == tables("results/mine")
    assert len(list(Path("results/mine/figures").glob("*.png"))) == 4
    assert results.episodes.groupby("map")["target"].agg(lambda t: set(t.dropna())).tolist() == [
        {"A", "C"},
        {"A", "B"},
    ]
    means = results.runs.groupby("sight")["efficiency"].mean()
    effect = results.contrasts.query("factor == 'sight' and metric == 'efficiency'").iloc[0]
    assert (effect["effect"], effect["n"]) == (pytest.approx(means["sharp"] - means["blind"]), 2)


def test_results_do_not_need_their_map_files_and_notice_a_changed_one(design_file):
    run(iblgrid.design(design_file))
    write("folder/map.txt", MAP.replace("#.#1", "#..1"))
    with pytest.raises(IblgridError, match="its maps are not these"):
        run(iblgrid.design(design_file))
    Path("folder/map.txt").unlink()
    assert iblgrid.report("out").figure("map").axes


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("replicates", "replicats", "did you mean 'replicates'"),
        (DESIGN, "", "is empty"),
        ("replicates", "episodes", "under [settings]"),
        ("decay =", "decai =", "did you mean 'decay'"),
        ("seat1.noise", "seat1.nois", "did you mean 'noise'"),
        ("[0.25, 1]", "[0.25, 1", "line"),
        ("[0.25, 1]", "[]", "levels"),
        ("[0.25, 1]", "[[1]]", "numbers or names"),
        ("[0.25, 1]", "[0.25, true]", "decay"),
        ('"sharp"]', '"keen"]', "unknown level of sight 'keen'"),
        ('"other.txt"', '"absent.txt"', "absent.txt"),
        ('"mine"', '"a\\u001b[2Jb"', "printable"),
        ("replicates = 2", "replicates = 100000\nseed = -1", "seed"),
        ("episodes = 20", "episodes = 20\ndecay = 2", "no effect"),
        ("decay = [0.25, 1]", "\n".join(f"f{n} = [1, 2, 3, 4]" for n in range(40)), "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_design_gets_one_line(refused, design_file, old, new, cause):
    assert cause in refused("run", write(design_file, DESIGN.replace(old, new)))
    assert not Path("results").exists()


SETTINGS = "decay fov team learner world seat0 load agents state maps x model"
NAMES = st.sampled_from(SETTINGS.split())
VALUES = st.recursive(
    st.sampled_from([0, 1, 3, -1, 0.5, 1e308, 10**30, True, "", "ibl", "rooms", "none", "\0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@given(
    st.dictionaries(
        st.sampled_from(list(Design.model_fields)),
        st.dictionaries(NAMES, VALUES, max_size=2) | VALUES,
        max_size=3,
    )
)
def test_any_fields_make_a_design_or_a_clear_error(fields):
    try:
        assert Design(**fields).conditions()
    except IblgridError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize("name", [*STUDIES, "new"])
def test_init_writes_a_design_that_reads_back(cli, refused, name):
    cli("init", name)
    design = iblgrid.design(f"{name}.toml")
    assert design.name == name
    if name in STUDIES:
        assert design.model_dump() == iblgrid.design(name).model_dump()
    else:
        assert len(design.conditions()) == 6
    assert "exists already" in refused("init", name)


def test_a_dry_run_shows_the_runs_and_writes_nothing(cli, tmp_path):
    output = cli("run", "specialization", "--maps", 33, "--episodes", 50, "--dry-run").stdout
    assert "8 conditions, 264 runs" in output and "Estimated time" in output
    assert not list(tmp_path.iterdir())


def test_names_stay_text(cli, tmp_path):
    levels = ["=cmd|' /C calc'!A0", 'a,"b"', "[red]$x_$", "none", "007", "'=quoted"]
    meanings = {"@who": {level: {"decay": n} for n, level in enumerate(levels)}}
    design = Design(
        name="../../up",
        factors={"@who": levels},
        meanings=meanings,
        maps=2,
        settings={"episodes": 2},
    )
    results = iblgrid.run(design, progress=False, save_teams=True)
    assert results.folder.resolve().parent == tmp_path / "results"
    assert len(list(results.folder.glob("teams/*.npz"))) == 12
    for table in (results.episodes, results.summary, iblgrid.load(results.folder).runs):
        assert list(table["@who"].unique()) == levels
    for path in results.folder.glob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack()
        assert not cells.str.match("[=@]").any()
    assert "@who [red]$x_$" in [
        label.get_text() for label in results.figure(2).axes[0].get_yticklabels()
    ]
    assert "[red]$x_$" in cli("report", results.folder, "--no-figures").stdout


def test_any_setting_can_be_a_factor_even_one_named_like_a_column():
    factors = {"tasks": [2, 9], "team": ["ibl,q", "random,random"]}
    design = Design(
        maps=[write("rooms.txt", ROOMS)],
        factors=factors,
        settings={"world": "rooms", "episodes": 25},
    )
    results = run(design, figures=True)
    assert list(results.runs["tasks_level"]) == [2, 2, 9, 9]
    assert list(results.episodes["team"].unique()) == factors["team"]
    assert results.runs["tasks"][3] > results.runs["tasks"][1]


@pytest.mark.filterwarnings("error::UserWarning")  # such as a layout that has collapsed
def test_a_factor_with_many_levels_shows_an_even_spread_of_them():
    design = Design(factors={"decay": np.arange(30) / 10}, settings={"episodes": 3}, maps=1)
    (legend,) = run(design, figures=True).figure("learning").legends
    assert legend.get_title().get_text() == "10 of 30 levels"
    assert [text.get_text() for text in legend.texts][::9] == ["decay 0", "decay 2.7"]


def test_a_design_with_no_factor_runs(cli):
    write("plain.toml", "maps = 2\n[settings]\nepisodes = 3")
    assert "efficiency" in cli("run", "plain.toml").stdout
    assert len(iblgrid.load("results/plain").runs) == 2


def test_a_copy_of_a_built_in_study_with_other_factors_is_an_ordinary_one():
    design = small().replace(factors={"decay": [0.5, 1]})
    assert not run(design, figures=True).has("claims")


def test_the_example_models_take_seats_from_the_command_line(cli, refused):
    seats = 'seat0 = { learner = "pyibl", model = "generalising_agent", state = "position" }'
    write(
        "own.toml",
        f"maps = 1\n[settings]\nepisodes = 12\n{seats}\n"
        'seat1 = { learner = "custom", model = "WinStay" }',
    )
    assert "--models" in refused("run", "own.toml")
    cli("run", "own.toml", "--models", ROOT / "studies/own_models.py", "--no-figures")
    results = iblgrid.load("results/own")
    assert results.episodes.groupby("agent")["reward"].sum().min() > 0
    assert cli("replay", results.folder, "--out", "last.png").exit_code == 0
    assert cli("replay", results.folder, "--episode", 1, "--out", "second.png").exit_code == 0
    assert "line 1: NameError" in refused("run", "own.toml", "--models", write("broken.py", "oops"))
    assert "unknown function" in refused("run", "own.toml", "--models", write("empty.py", ""))
    assert "--models" in refused("replay", results.folder, "--episode", 5)


def test_a_replay_shows_the_episode_that_was_played(cli, refused):
    results = run(small(trajectories=[7]))
    chosen = results.find_run(fov=3, spawn="distinct", map=2)
    stored, layout = (
        Store(results.folder).load(chosen, films=True),
        chosen.condition.world.layout(2),
    )
    assert set(stored.films) == {0, 7, 29}
    for episode in (0, 7, 12, 29):
        film, record = results._film(chosen, episode), stored.records[episode]
        assert len(film) == record["steps"].max() + 1
        assert list(layout.place[film[-1]]) == list(record["place"])
        assert list((film[1:] != film[:-1]).sum(axis=0)) == list(
            record["steps"] - record["wall_collisions"] - record["agent_collisions"]
        )
    cli("replay", "out", "--only", "fov=3", "--only", "spawn=distinct", "--map", 2)
    assert Image.open("out/figures/replay.gif").n_frames == len(stored.films[29])
    assert "no episode 30" in refused("replay", "out", "--episode", 30)
    assert "no run with map=9" in refused("replay", "out", "--map", 9)


def test_looking_inside_an_ibl_agent(cli, refused):
    results = run(small(episodes=200).only(rewards="uniform"))
    team = results.team(map=1)
    x, y = (
        int(part[0])
        for part in divmod(results.manifest.conditions[0].world.layout(1).spawns, 11)[::-1]
    )
    table, values = team.explain(0, x, y), team.values().set_index(["x", "y"]).loc[x, y]
    for move, instances in table.groupby("move"):
        weights = (instances["activation"] / (0.25 * 2**0.5)).pipe(lambda a: 2.718281828459045**a)
        assert list(instances["retrieval_probability"]) == pytest.approx(
            list(weights / weights.sum())
        )
        assert instances["retrieval_probability"] @ instances["outcome"] == pytest.approx(
            values[move]
        )
    assert values["best"] == table.loc[table["blended_value"].idxmax(), "move"]
    assert not team.explain(0, x, y, seed=1)["activation"].equals(table["activation"])
    assert "retrieval_probability" in cli("values", "out", "--map", 1, "--cell", f"{x},{y}").stdout
    assert (
        cli("values", "out", "--agent", 3).exit_code == 0
        and Path("out/figures/values.png").exists()
    )
    assert "not a floor cell" in refused("values", "out", "--cell", "0,0")


def test_a_manifest_reads_back_as_it_was_written():
    manifest = Manifest.of(iblgrid.design("ibl-vs-dqn"))
    manifest.write(Path())
    assert Manifest.read(Path()).conditions == manifest.conditions
