"""Rules for the source as a whole that import-linter does not hold."""

import ast
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]
PACKAGES = SETTINGS["importlinter"]["contracts"][0]["layers"]
SOURCES = [path for package in PACKAGES for path in (ROOT / package.removeprefix("holoflow.")).rglob("*.py")]


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("holoflow", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_no_public_class_name_has_two_meanings():
    nodes = [node for path in SOURCES for node in ast.parse(path.read_text(encoding="utf-8")).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef) and not node.name.startswith("_"))
    assert not {name for name, count in names.items() if count > 1}


def test_every_folder_is_in_the_wheel():
    folders = {".".join(["holoflow", *path.parent.relative_to(ROOT).parts]) for path in SOURCES}
    assert {"holoflow", *folders} == set(SETTINGS["setuptools"]["packages"])
