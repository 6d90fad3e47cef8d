import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow

STEPS = "import iblgrid; print(iblgrid.Team(learner='random').train(50)['steps'].sum())"


def python(**environment):
    """On a copy of the package in this folder, with a compile cache of its own."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())} | environment
    return subprocess.Popen(
        [sys.executable, "-B", "-c", STEPS], env=environment, stdout=subprocess.PIPE
    )


@pytest.fixture(autouse=True)
def _copy_of_the_package(_in_a_scratch_folder):
    shutil.copytree(ROOT / "iblgrid", "iblgrid", ignore=shutil.ignore_patterns("__pycache__"))


def test_an_edit_to_a_helper_in_another_file_is_used():
    before = int(python().communicate()[0])
    helper = Path("iblgrid/worlds/movement.py")
    helper.write_text(helper.read_text().replace('record["steps"] += 1', 'record["steps"] += 2'))
    assert int(python().communicate()[0]) == 2 * before


def test_two_processes_share_an_empty_cache_and_write_nothing_into_the_install():
    files = set(Path("iblgrid").rglob("*"))
    one, two = python(), python()
    assert int(one.communicate()[0]) == int(two.communicate()[0]) == int(python().communicate()[0])
    assert set(Path("iblgrid").rglob("*")) == files
    assert list(Path("cache").rglob("*.nbc"))


def test_a_cache_that_cannot_be_written_is_done_without():
    Path("file").touch()
    assert int(python(NUMBA_CACHE_DIR="file/cache").communicate()[0]) > 0
