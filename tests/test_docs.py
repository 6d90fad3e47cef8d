"""Every snippet in the manual runs, and what it says of the settings is true."""

import os
import re
import runpy
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import nbclient
import nbformat
import pytest
from helpers import ROOT, tables, wait_for
from markdown_it import MarkdownIt

from iblgrid.models import LEARNERS
from iblgrid.replications import STUDIES
from iblgrid.study.designfile import KINDS
from iblgrid.study.template import documented
from iblgrid.worlds import WORLDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.ipynb"
RUNNABLE, ONLY_SHOWN = {"python", "sh"}, {"text", "mermaid"}
# These are long or need other data, so CI runs them itself, or a test of their own does.
ELSEWHERE = re.compile(
    r"make |pip |python -m benchmarks"
    r"|python studies/(human_|tuning|specialization_110|four_rooms_readings)"
)
RUN_ELSEWHERE = {"benchmarks.md", "humans.md", "human-teams.md"}  # have no other commands
SLOW = {"fitting.md", "four-rooms.md", "ibl-vs-dqn.md", "own-models.md", "recipes.md"}


class Step(NamedTuple):
    """A block of Python, one shell command, or a file to save under the block's title."""

    language: str
    title: str | None
    text: str

    @property
    def is_elsewhere(self):
        return self.language == "sh" and bool(ELSEWHERE.match(self.text))


def steps(page):
    """Found as a reader's viewer finds them, so an indented block cannot be overlooked."""
    found = []
    for block in MarkdownIt().parse(page.read_text("utf-8")):
        if block.type == "fence":
            language, title = re.fullmatch(r'(.*?)(?: title="(.+)")?', block.info).groups()
            assert title or language in RUNNABLE | ONLY_SHOWN, f"cannot run {language!r}"
            if language == "sh" and not title:
                lines = block.content.replace("\\\n", " ").splitlines()
                found += [Step("sh", None, line) for line in lines if shlex.split(line, True)]
            elif title or language == "python":
                found.append(Step(language, title, block.content))
    return found


def settings_page():
    lines = [
        "# Settings",
        "",
        "Give these with `--set`, under `[settings]` or `[factors]` in a design, or as keywords",
        "in Python. `world` is `targets` unless set, and `learner` is `ibl`.",
        "[Seats](designs.md#seats) says how to address one kind or one seat.",
    ]
    first = {}  # by row, the kind under which it stands
    for title, kind in KINDS.items():
        lines += ["", f"## {title.replace(' = ', ': ').replace(chr(34), '').capitalize()}"]
        rows = {}
        for row in documented(kind):
            rows.setdefault(first.setdefault(row, kind), []).append(row)
        own = [f"| `{n}` | {d.strip(chr(34))} | {m} |" for n, d, m in rows.pop(kind, [])]
        for other, same in rows.items():
            lines += ["", f"As for `{other.name}`: {', '.join(f'`{n}`' for n, *_ in same)}."]
        lines += ["", "| Setting | Default | Meaning |", "|---|---|---|", *own] if own else []
    return "\n".join(lines) + "\n"


def test_the_settings_page_is_current_and_explains_everything():
    assert (ROOT / "docs/settings.md").read_text("utf-8") == settings_page()
    assert all(meaning for kind in KINDS.values() for *_, meaning in documented(kind))


@pytest.mark.parametrize("page", [*PAGES, TUTORIAL], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.fixture
def follow(cli, monkeypatch):
    """Do what a page says, from top to bottom, and require that all of it is put to use."""
    monkeypatch.syspath_prepend(".")
    background = []

    def shell(line):
        words = shlex.split(line, comments=True)
        if words[0] == "iblgrid":
            result = cli(*words[1:])
            assert result.exit_code == 0, result.output
        elif words[0] == "python":  # a built-in study's script, which is only planned here
            with (
                patch.object(sys, "argv", [*words[1:], "--dry-run", "--episodes", "2"]),
                pytest.raises(SystemExit) as end,
            ):
                runpy.run_path(str(ROOT / words[1]))
            assert end.value.code == 0
        elif words[-1] == "&":
            background.append(
                subprocess.Popen([sys.executable, "-m", *words[:-1]], start_new_session=True)
            )
            wait_for_port(8786)
        else:
            subprocess.run(line, shell=True, check=True)

    def page(path):
        due, finished, names = [step for step in steps(path) if not step.is_elsewhere], [], {}
        for number, (language, title, text) in enumerate(due):
            if title:
                Path(title).write_text(text, "utf-8")
            elif language == "python":
                Path(f"snippet_{number}.py").write_text(text, "utf-8")
                names = runpy.run_path(f"snippet_{number}.py", names)
                finished.append(number)
            else:
                shell(text)
                finished.append(number)
        assert finished, "nothing ran"
        for number in set(range(len(due))) - set(finished):
            file = Path(due[number].title)
            use = rf"{re.escape(file.name)}|(from|import) {re.escape(file.stem)}\b"
            assert any(re.search(use, step.text) for step in due[number + 1 :]), f"{file} is unused"

    with patch.dict(LEARNERS), patch.dict(WORLDS), patch.dict(STUDIES):
        yield page
    for process in background:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for_port(port):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listening)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.name in SLOW))
        for page in PAGES
        if steps(page) and page.name not in {"cluster.md", *RUN_ELSEWHERE}
    ],
    ids=lambda page: page.name,
)
def test_every_snippet_runs(follow, page):
    shutil.copytree(ROOT / "data", "data", ignore=shutil.ignore_patterns("runs", "episodes.csv"))
    follow(page)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```python\nx = 1\n```\n```python\nx / 0\n```", "division by zero"),
        ("- In a list:\n\n  ```python\n  1 / 0\n  ```", "division by zero"),
        ("~~~python\n1 / 0\n~~~", "division by zero"),
        ("```py\n1 / 0\n```", "cannot run 'py'"),
        ("```\niblgrid run\n```", "cannot run ''"),
        ("```sh\ntrue\niblgrid map \\\n  absent.txt\n```", "error: .*absent.txt"),
        ("```sh\nfalse\n```", "non-zero exit"),
        ("```sh\nmake study\n```", "nothing ran"),
        ("```text\nOnly shown\n```", "nothing ran"),
        ('```python title="m.py"\n1 / 0\n```\n```sh\ntrue\n```', "m.py is unused"),
    ],
)
def test_a_page_fails_if_a_snippet_fails_or_is_not_run(follow, text, fault):
    Path("page.md").write_text(text)
    with pytest.raises(Exception, match=fault):
        follow(Path("page.md"))


def test_the_commands_that_are_not_run_here_exist():
    for page in PAGES:
        for step in steps(page):
            assert step.is_elsewhere or page.name not in RUN_ELSEWHERE, f"{step.text} never runs"
            words = shlex.split(step.text, comments=True) if step.is_elsewhere else [""]
            if words[0] == "make":
                subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
            elif words[0] == "python" and words[1] != "-m":
                assert (ROOT / words[1]).is_file(), step.text


def played_tutorial(folder):
    notebook = nbformat.read(TUTORIAL, as_version=4)
    return nbclient.execute(notebook, cwd=folder, record_timing=False)


def shown(cells):
    """For each code cell: its place in the order of running, its pictures and its tables."""
    return [
        (cell["execution_count"], [sorted(out["data"]) for out in cell["outputs"] if "data" in out])
        for cell in cells
        if cell["cell_type"] == "code"
    ]


@pytest.mark.slow
def test_the_tutorial_runs_and_shows_what_its_stored_copy_shows(tmp_path):
    stored = shown(nbformat.read(TUTORIAL, as_version=4).cells)
    assert shown(played_tutorial(tmp_path).cells) == stored
    assert [count for count, _ in stored] == list(range(1, len(stored) + 1))
    assert any("image/png" in kinds for _, outputs in stored for kinds in outputs)


@pytest.mark.slow
def test_the_cluster_page_runs_with_a_stand_in_for_slurm(follow, monkeypatch):
    import dask

    with socket.socket() as probe:  # the page's port must be ours to use
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", 8786))
    Path("sbatch").write_text(
        '#!/bin/sh\ncp "$1" job.sh\nsetsid bash job.sh >job.log 2>&1 &\necho $!\n'
    )
    Path("scancel").write_text('#!/bin/sh\nkill -s KILL -- "-$1"\n')
    for name in ("sbatch", "scancel"):
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    loopback = {
        "jobqueue.slurm.scheduler-options": {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
        },
        "jobqueue.slurm.worker-extra-args": ["--host", "127.0.0.1", "--no-dashboard"],
    }
    with dask.config.set(loopback):
        follow(ROOT / "docs/cluster.md")
    assert tables("results/slurm") == tables("results/specialization")


if __name__ == "__main__":
    (ROOT / "docs/settings.md").write_text(settings_page(), "utf-8")
    if sys.argv[1:] == ["tutorial"]:
        with TemporaryDirectory() as scratch:
            notebook = played_tutorial(scratch)
        for cell in notebook.cells:  # a notice that the engine is compiling is for this run only
            if "outputs" in cell:
                cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
        nbformat.write(notebook, TUTORIAL)
