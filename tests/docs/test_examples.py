"""The manual: its first run and its Python examples are run, and its other commands, files and links are checked."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from typer.main import get_command
from typer.testing import CliRunner

from holoflow.cli.app import app
from holoflow.rig import PUBLISHED_RIG, Rig
from holoflow.studies.diffuser import DiffuserSetup
from holoflow.training.recipe import Recipe

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
RUNNING_SYSTEM = ("Connection(", "run.ask(", "zmq.")  # tests/cli/test_control.py drives one in these ways


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [text for kind, text in fenced if kind == language]


def call(line):
    return CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("first-run"))
        yield folder, "".join(map(call, "".join(blocks("first-run.md", "sh")).splitlines()))


def test_the_first_run(first_run):
    folder, printed = first_run
    assert float(re.search(r"Jaccard ([\d.]+):", printed)[1]) > 0.95
    assert all((folder / name).stat().st_size for name in ("run-flow/flow.png", "found.png", "last.png"))


@pytest.fixture(scope="module")
def examples_files(first_run, small_rig, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("examples"))
        Path("small.toml").write_text(small_rig.to_toml())
        call("holoflow simulate --rig small.toml --flow --frames 12 -o set")
    shutil.copy(first_run[0] / "run.h5", folder / "set")
    (folder / "set/empty").mkdir()
    tifffile.imwrite(folder / "set/empty/0.tif", np.full((96, 128), 15_600, np.uint16))
    return folder / "set"


@pytest.mark.filterwarnings("ignore::holoflow.pipeline.FrameWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(examples_files, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(examples_files, tmp_path / "files"))
    for example in blocks(page, "python"):
        if not any(mark in example for mark in RUNNING_SYSTEM):
            exec(example, {"time": 0.0, "xyz_um": np.ones((1, 3)), "error_um": np.ones((1, 3))})


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_exists(page):
    text = "".join(blocks(page, "") + blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"\bholoflow ([a-z][^#;\n]*)", text):
        command, words, options = get_command(app), re.split(r"[\s\[\]]+", line), set()
        for word in words:
            command = getattr(command, "commands", {}).get(word, command)
            options |= {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        assert not hasattr(command, "commands"), line
        assert command.name == "camera" or {word for word in words if re.match(r"--?[a-z]", word)} <= options, line


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml") and page != "calibration.md"])
def test_every_toml_example_is_valid(page):
    for tables in map(tomllib.loads, blocks(page, "toml")):
        kind = Recipe if "schedule" in tables else DiffuserSetup if "glass" in tables else Rig
        loaded = kind.from_tables(PUBLISHED_RIG.model_dump() | tables if kind is Rig else tables)
        if kind is Recipe:  # the page says that these are the defaults
            assert loaded == Recipe(schedule={key: tables["schedule"][key] for key in ("steps", "rate")})


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings], (name, anchor)


def test_the_reference_names_every_command():
    assert set(get_command(app).commands) <= set(
        re.findall(r"`(\w+)", PAGES["commands.md"].read_text(encoding="utf-8"))
    )
