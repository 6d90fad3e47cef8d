import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from iblgrid.cli import app

# Seeded, and with no deadline, since the first example may have to compile.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    """Run a command in this process. It must not end in a traceback."""

    def invoke(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return invoke


@pytest.fixture
def refused(cli):
    """Run a command that must fail with one line, and give that line."""

    def invoke(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 1, result.output
        (line,) = result.stderr.splitlines()
        assert line.startswith("error: ")
        return line

    return invoke


@pytest.fixture
def start():
    """Start a command in a process group of its own."""
    started = []

    def popen(*arguments, **options):
        command = [sys.executable, "-m", "iblgrid", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # Tests that a shell has put in the background would pass on its deafness to Ctrl-C.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        started.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return started[-1]

    yield popen
    for process in started:
        process.kill()
        process.communicate()
