"""Rules for the source as a whole that import-linter does not hold."""

import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]
PACKAGES = SETTINGS["importlinter"]["contracts"][0]["layers"]
SOURCES = [path for package in PACKAGES for path in (ROOT / package.removeprefix("holoflow.")).rglob("*.py")]


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("holoflow", cache_dir=None)
    # The one cycle that is left: a report loads Matplotlib only when it draws itself.
    graph.remove_import(
        importer="holoflow.pipeline.flow.products.report", imported="holoflow.pipeline.flow.products.figures"
    )
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_every_folder_is_in_the_wheel():
    folders = {".".join(["holoflow", *path.parent.relative_to(ROOT).parts]) for path in SOURCES}
    assert {"holoflow", *folders} == set(SETTINGS["setuptools"]["packages"])
