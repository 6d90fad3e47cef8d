"""A kill at twenty moments: the resumed result has the same bytes as an unbroken one."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import simulated_people, tables, wait_for

pytestmark = pytest.mark.slow

# The command line, with a checkpoint at every chance.
EAGER = "from iblgrid.study import runner; runner.CHECKPOINT_SECONDS = 0; import iblgrid.__main__"
COMMANDS = {
    "ibl": "run specialization --maps 30",
    "dqn": "run four-rooms --only experiment=4 --only view=local --episodes 1200",
    "fit": "fit trials.csv --model ibl --model habit",
}


def stored():
    times = set()
    for path in Path("out/runs").glob("*.npz"):
        with contextlib.suppress(FileNotFoundError):
            times.add(path.stat().st_mtime_ns)
    return times


@pytest.mark.parametrize("work", COMMANDS)
def test_twenty_kills_change_no_byte(work):
    simulated_people(people=25, problems=3, trials=10).to_csv("trials.csv", index=False)
    command = [
        sys.executable,
        "-c",
        EAGER,
        *COMMANDS[work].split(),
        "--no-figures",
        "--jobs",
        "1",
        "--out",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([*command, "straight"], check=True, **quiet)
    moments, kills = random.Random(0), 0
    for _ in range(20):
        before, process = (
            stored(),
            subprocess.Popen([*command, "out"], start_new_session=True, **quiet),
        )
        wait_for(lambda: stored() - before or process.poll() is not None)  # noqa: B023
        time.sleep(moments.uniform(0, 0.1))
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        kills += process.wait() == -signal.SIGKILL
    subprocess.run([*command, "out"], check=True, **quiet)
    assert kills >= 10
    assert tables("out") == tables("straight")
