import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow

STEPS = "import iblgrid; print(iblgrid.Team(learner='random').train(50)['steps'].sum())"


def python(code=STEPS, **environment):
    """On a copy of the package in this folder, with a compile cache of its own."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())} | environment
    return subprocess.Popen(
        [sys.executable, "-B", "-c", code], env=environment, stdout=subprocess.PIPE
    )


@pytest.fixture(autouse=True)
def _copy_of_the_package(_in_a_scratch_folder):
    shutil.copytree(ROOT / "iblgrid", "iblgrid", ignore=shutil.ignore_patterns("__pycache__"))


def test_an_edit_to_a_helper_in_another_file_is_used():
    before = int(python().communicate()[0])
    helper = Path("iblgrid/_compiled/random.py")
    helper.write_text(helper.read_text().replace("uniform(rng) * limit", "uniform(rng) * 2"))
    after = int(python().communicate()[0])
    assert before != after == int(python(NUMBA_DISABLE_JIT="1").communicate()[0])


def test_two_processes_share_an_empty_cache_and_write_nothing_into_the_install():
    files = set(Path("iblgrid").rglob("*"))
    one, two = python(), python()
    assert int(one.communicate()[0]) == int(two.communicate()[0]) == int(python().communicate()[0])
    assert set(Path("iblgrid").rglob("*")) == files
    assert list(Path("cache").rglob("*.kernel"))


def test_a_damaged_kernel_is_compiled_again():
    expected = int(python().communicate()[0])
    for number, path in enumerate(Path("cache").rglob("*.kernel")):
        content = path.read_bytes()
        zeroed = content[:1000] + bytes(4096) + content[5096:]
        path.write_bytes(zeroed if number else content[:40])
    damaged = {path: path.read_bytes() for path in Path("cache").rglob("*.kernel")}
    assert int(python().communicate()[0]) == expected
    assert damaged and all(path.read_bytes() != content for path, content in damaged.items())


def test_a_kernel_runs_when_the_files_of_the_functions_that_it_calls_are_gone():
    code = STEPS.replace("random", "ibl")
    expected = int(python(code).communicate()[0])
    for half in (0, 1):  # so that a caller is kept in one round, and its callee is not
        for path in sorted(Path("cache").rglob("*.kernel"))[half::2]:
            path.unlink()
        assert int(python(code).communicate()[0]) == expected


def test_only_our_own_long_unused_versions_are_pruned():
    old, long_ago = "0123456789abcdef-0.61.2", (0, 0)
    files = {
        f"{old}/1/worlds_x/step-9.py311.1.nbc": False,
        f"{old}-checked/a.kernel": False,
        f"{old.replace('0', 'a', 1)}/notes.txt": True,
        f"{old.replace('0', 'b', 1)}/in-use.kernel": True,
        "another_program/f.nbc": True,
    }
    for name in files:
        (path := Path("cache", name)).parent.mkdir(parents=True)
        path.touch()
        os.utime(path, long_ago)
        if "in-use" not in name:
            os.utime(Path("cache", name.split("/")[0]), long_ago)
    python().communicate()
    assert {name: Path("cache", name).exists() for name in files} == files


def test_compiling_is_announced_once_and_only_while_it_is_needed(capfd):
    for expected in (1, 0):
        python().communicate()
        assert capfd.readouterr().err.count("Compiling") == expected


def test_a_cache_that_cannot_be_written_is_done_without():
    Path("file").touch()
    assert int(python(NUMBA_CACHE_DIR="file/cache").communicate()[0]) > 0
