"""A fingerprint changes with all that a user's code is made of, and with nothing else."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from helpers import run_file

from iblgrid import IblgridError
from iblgrid.jobs.parcels import packed
from iblgrid.jobs.workers import processes
from iblgrid.usercode import fingerprint
from iblgrid.usercode.fingerprints import remembered
from iblgrid.usercode.modules import is_users_file

MODEL = """
import collections, dataclasses, enum, functools, logging, pathlib, re, threading, types
import numba, numpy as np
from random import choice, random
from numpy.random import rand
from pydantic import Field
from iblgrid.settings import Settings

@dataclasses.dataclass
class Config:
    rate: float = 101

class Mood(enum.Enum):
    CALM = 102

CONFIG, OPTIONS, WEIGHTS = Config(), types.SimpleNamespace(bias=103), np.arange(2000.0) * 104
NAMES, FILE, PATTERN = {"a", "b", "c105"}, pathlib.Path("w106.npy"), re.compile("107")
COUNTS, LOG, INNER = collections.defaultdict(lambda: 108), logging.getLogger("m"), 109
RNG = np.random.default_rng(110)

@functools.cache
def kept(): return 111

@numba.njit
def fast(): return 112

def scaled(factor):
    return lambda x: x * factor

class Base(Settings):
    def inherited(self): return 113

class Model(Base):
    decay: float = Field(default=114, le=1115)

    @staticmethod
    def static(): return 116
    @classmethod
    def made(cls): return 117
    @property
    def level(self): return 118
    @functools.cached_property
    def once(self): return 119

    def act(self, given=120, *, scale=scaled(121), partly=functools.partial(max, 122)):
        values = [INNER * n for n in range(123)], (lambda: 124)(), given in {"x", "y", "z125"}
        choice(values), random(), rand()
        return CONFIG, OPTIONS, WEIGHTS, NAMES, FILE, PATTERN, COUNTS, LOG, RNG, Mood, kept, fast
"""


def in_a_notebook(text, cell="<cell 1>"):
    names = {"__name__": "__main__"}
    exec(compile(text, cell, "exec"), names)
    return names


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "kit"]:
        del sys.modules[name]


@pytest.fixture(scope="module")
def worker():
    with processes(1) as workers:
        yield workers


def test_every_value_in_a_notebooks_model_counts_and_its_cell_does_not():
    original = fingerprint(in_a_notebook(MODEL)["Model"])
    assert original == fingerprint(in_a_notebook("\n\n" + MODEL, "<cell 9>")["Model"])
    for number in set(range(101, 126)) - {110}:  # each run seeds a generator for itself
        edited = in_a_notebook(MODEL.replace(str(number), str(number + 800)))
        assert fingerprint(edited["Model"]) != original, number


def test_a_change_in_memory_counts_except_within_one_command():
    names = in_a_notebook(MODEL)
    with remembered():
        original = fingerprint(names["Model"])
        names["WEIGHTS"][1000] = 0
        assert fingerprint(names["Model"]) == original
    assert fingerprint(names["Model"]) != original


def test_using_a_model_leaves_its_fingerprint_as_it_was():
    model = in_a_notebook(MODEL)["Model"]
    original = fingerprint(model)
    model().act(), model().once, packed(model()), model().model_dump()
    assert fingerprint(model) == original


FILES = {
    "m.py": "import helper\nclass Model:\n def act(self):\n  from kit.late import f\n",
    "helper.py": "import deeper\n",
    "deeper.py": "",
    "kit/__init__.py": "",
    "kit/late.py": "from . import sibling\n",
    "kit/sibling.py": "",
}


def test_any_edit_to_a_file_or_to_one_that_it_imports_counts(tmp_path):
    def written(folder):
        Path(folder, "kit").mkdir(parents=True)
        for name, text in (FILES | {"unrelated.py": folder}).items():
            Path(folder, name).write_text(text)
        for name in ("kit", "kit.late", "kit.sibling"):
            sys.modules.pop(name, None)
        return fingerprint(run_file(f"{folder}/m.py")["Model"])

    seen = {written("one"), written("two")}
    assert len(seen) == 1
    for name, text in FILES.items():
        Path("two", name).write_text(text + "# edited\n")
        seen.add(fingerprint(run_file("two/m.py")["Model"]))
    assert len(seen) == 1 + len(FILES)


def test_it_is_the_same_in_another_launch_and_after_a_journey():
    Path("m.py").write_text(MODEL)
    model = in_a_notebook(MODEL)["Model"]
    Path("sent").write_bytes(packed(model))
    script = """
import pickle; from iblgrid.usercode import fingerprint, run_files
(names,) = run_files("m.py").values()
print(fingerprint(names["Model"]), fingerprint(pickle.load(open("sent", "rb"))[0]))
"""
    environment = os.environ | {"PYTHONHASHSEED": "3"}
    there = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert there.split() == [fingerprint(run_file("m.py")["Model"]), fingerprint(model)]


def test_a_worker_gets_the_modules_as_they_are_and_needs_no_files(worker):
    Path("helper.py").write_text("RATE = 1\n")
    Path("m.py").write_text("import helper\ndef rate():\n return helper.RATE\n")
    names = run_file("m.py")
    names["helper"].RATE = 2
    with remembered():
        here = fingerprint(names["rate"])
        Path("helper.py").unlink(), Path("m.py").unlink()
        assert worker.submit(names["rate"]).result() == 2
        assert worker.submit(partial(fingerprint, names["rate"])).result() == here
        Path("locked.py").write_text("import threading\nL = threading.Lock()\nf = lambda: L")
        with pytest.raises(IblgridError, match=r"cannot be sent to a worker.*lock' object in L\)"):
            worker.submit(run_file("locked.py")["f"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nimport broken", r"broken\.py, line 3: ZeroDivisionError"),
        ("import sys\nsys.exit(0)", r"m\.py, line 2: SystemExit"),
        ("def f(:", r"m\.py: SyntaxError.*line 1"),
    ],
)
def test_a_fault_in_a_file_of_models_is_named_with_its_line(text, cause):
    Path("broken.py").write_text("\n\n1 / 0")
    Path("m.py").write_text(text)
    with pytest.raises(IblgridError, match=cause):
        run_file("m.py")


def test_libraries_are_not_the_users_wherever_they_are_installed():
    Path("target/numba-1.dist-info").mkdir(parents=True)
    files = "apps/SciPy/site-packages/numpy/a.py", "target/numpy/a.py", "lab/numpy_tools/a.py"
    assert [is_users_file(str(Path(file).resolve())) for file in files] == [False, False, True]


HELPER = """
lazy import absent_library
RATE = 1
def rate():
    return RATE
"""


@pytest.mark.parametrize(
    "text",
    [
        "import kit.helper as helper\ndef rate(): return helper.RATE",
        "lazy import kit.helper as helper\ndef rate(): return helper.rate()",
        "lazy from kit.helper import rate as inner\ndef rate(): return inner()",
        "lazy import kit.helper\ndef rate(): return kit.helper.RATE",
        "def rate():\n from kit import helper\n return helper.RATE",
        "def rate():\n from kit.helper import RATE\n return RATE",
        "from kit.relative import rate",
        # A module and its functions share their values there too.
        "from kit import helper\ndef rate():\n old = helper.RATE; helper.RATE = 0\n"
        " seen = helper.rate(); helper.RATE = old; return old + seen",
    ],
)
def test_a_value_set_in_a_module_counts_and_arrives_however_it_is_imported(text, worker):
    Path("kit").mkdir()
    Path("kit/__init__.py").touch(), Path("kit/helper.py").write_text(HELPER)
    Path("kit/relative.py").write_text("def rate():\n from . import helper\n return helper.RATE")
    Path("m.py").write_text(text)
    rate = run_file("m.py")["rate"]
    unused = fingerprint(rate)
    assert rate() == 1 and fingerprint(rate) == unused
    sys.modules["kit.helper"].RATE = 5
    assert fingerprint(rate) != unused
    assert worker.submit(rate).result() == rate() == 5


def test_a_number_changed_in_an_installed_module_is_refused(worker, monkeypatch):
    read = in_a_notebook("import filelock\nread = lambda: filelock.PAY")["read"]
    monkeypatch.setattr("filelock.PAY", 5, raising=False)
    with pytest.raises(IblgridError, match=r"filelock\.PAY is 5 in your program and None"):
        worker.submit(read).result()
