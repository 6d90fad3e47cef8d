"""Imports run one way, as docs/architecture.md says."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

from helpers import ROOT

# Each may import from those before it.
LAYERS = [
    *(
        "errors",
        "names",
        "source",
        "settings",
        "usercode",
        "_compiled",
        "files",
        "bounds",
        "declared",
    ),
    *("analysis", "worlds", "models", "episode", "plots", "jobs", "study", "fitting"),
    *("replications", "results", "api", "adapters", "contract", "cli", "__main__"),
]


def imports():
    """By module, the package's modules that it imports anywhere, even inside a function."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "iblgrid").rglob("*.py")
    }
    del files["iblgrid"]  # which only names what users call
    graph = {}
    for module, path in files.items():
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        named = [(n.module, a.name) for n in nodes if type(n) is ast.ImportFrom for a in n.names]
        graph[module] = {f"{m}.{n}" if f"{m}.{n}" in files else m for m, n in named} & set(files)
    return graph


def test_imports_have_no_cycle():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100


def test_no_part_imports_a_later_one():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    assert not [(a, b) for a, used in imports().items() for b in used if layer(b) > layer(a)]


def test_help_loads_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "iblgrid", "--help"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in loaded and not {"numba", "numpy", "pandas"} & set(loaded)
