"""`holoflow train`, as users run it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from safetensors.torch import load_file
from typer.testing import CliRunner

from holoflow.cli.app import app
from holoflow.models import SHIPPED, read_card, weights_sha256
from holoflow.rig import HoloflowError
from holoflow.simulation import Sensor
from holoflow.training.recipe import RECIPES, Recipe
from tests.support.live_run import HOLOFLOW, not_under_wine
from tests.support.samples import PUBLISHED

ONE_CORE = os.environ | {"HOLOFLOW_CORES": "1"}
RECIPE = """
gate_guidance = 0.05
[data]
residuals = 0.3
pool = 20
steps_per_scene = 10
validation = 6
[schedule]
steps = 200
rate = 1e-3
validate_every = 50
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A rig that is unlike those of the shipped weights: its particles are bubbles, each six resolutions wide."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("holoflow.training.learning.run.CORES", 1)
    rig = PUBLISHED.varied(diameter_um=4.5, index=1.0, pixel_pitch_um=8, z_min_um=30, z_max_um=90)
    Path("rig.toml").write_text(rig.to_toml())
    Path("recipe.toml").write_text(RECIPE)
    empty = Sensor().expose(np.ones((4, 96, 128)), np.random.default_rng(0))
    tifffile.imwrite("empty.tif", empty, photometric="minisblack")
    return ["train", "recipe.toml", "--rig", "rig.toml", "--background", "empty.tif", "--device", "cpu"]


def call(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_fine_tuning_helps_and_resumes_exactly_after_a_kill(lab):
    report = call(*lab, "-o", "whole.safetensors")
    before, after = (float(report.split(word)[1][:5]) for word in (" was ", " now "))
    assert after > before + 0.02
    card = read_card(Path("whole.safetensors"))
    assert card["start_sha256"] == weights_sha256(SHIPPED)
    assert json.loads(card["rig"])["particle"]["diameter_um"] == 4.5

    with subprocess.Popen([*HOLOFLOW, *lab, "-o", "parts.safetensors"], env=ONE_CORE) as run:
        while run.poll() is None and not Path("parts.training/checkpoint.safetensors").exists():
            time.sleep(0.01)
        run.kill()
    assert not Path("parts.safetensors").exists()
    with pytest.raises(HoloflowError, match="other settings"):
        call(*lab, "--seed", "1", "-o", "parts.safetensors")
    subprocess.run([*HOLOFLOW, *lab, "-o", "parts.safetensors"], check=True, env=ONE_CORE | {"HOLOFLOW_CORES": "2"})
    torch.testing.assert_close(load_file("parts.safetensors"), load_file("whole.safetensors"), rtol=0, atol=0)


@not_under_wine
def test_torchrun_trains_one_network_on_random_rigs(lab):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*HOLOFLOW, "train", "recipe.toml", "--steps", "6", "--device", "cpu", "-o", "both.safetensors"]
    subprocess.run([*torchrun, "--nproc-per-node=2", "--no-python", *command], check=True, env=ONE_CORE)
    card = read_card(Path("both.safetensors"))
    assert (card["processes"], card["best_step"]) == ("2", "6")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dns"], "no recipe dns"),
        (["misspelt.toml"], "nearest known one is schedule.steps"),
        (["dsn", "--start", str(SHIPPED)], "from 3 that have one expert each"),
        (["--rig", "rig.toml"], "both --rig and --background"),
        (["--rig", "unknown.toml", "--background", "empty.tif"], r"\[particle\]"),
        (["--rig", "rig.toml", "--background", "dark.tif"], "blank frame"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(lab, arguments, cause):
    Path("misspelt.toml").write_text(RECIPE.replace("\nsteps =", "\nstep ="))
    Path("unknown.toml").write_text(PUBLISHED.varied(particle=None).to_toml())
    tifffile.imwrite("dark.tif", np.zeros((96, 128), np.uint16))
    with pytest.raises(HoloflowError, match=cause):
        call("train", *arguments, "-o", "new.safetensors")
    assert not list(Path().glob("new.*"))


def test_weights_are_never_overwritten(lab):
    Path("mine.safetensors").write_text("mine")
    with pytest.raises(HoloflowError, match="overwrites nothing"):
        call(*lab, "-o", "mine.safetensors")


def test_the_recipes_are_valid_and_the_shipped_weights_were_made_by_theirs():
    recipes = {path.stem: Recipe.named(path.stem) for path in RECIPES.iterdir()}
    assert Recipe.model_validate_json(read_card(SHIPPED)["recipe"]) == recipes["shipped"]
