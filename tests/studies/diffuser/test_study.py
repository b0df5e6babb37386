"""The study from end to end, at a small size, and on recorded frames."""

import gzip
import struct

import imageio.v3 as imageio
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from holoflow.cli.app import app
from holoflow.rig import HoloflowError
from holoflow.studies.diffuser import PRESETS, DiffuserSetup, run_study
from holoflow.studies.diffuser.objects import Split, read_objects
from holoflow.studies.diffuser.presets import DiffusedHolograms, Learning, Preset
from holoflow.studies.diffuser.unet import UNet
from holoflow.training.schedule import Schedule

SMALL = Preset(
    learning=Learning(
        pixels=16,
        channels=(4, 8, 24, 64),
        most_objects=1000,
        batch=32,
        schedule=Schedule(steps=120, rate=1e-2, validate_every=40, decay="cosine"),
    ),
    holograms=DiffusedHolograms(pixels=256, beads=4, frames=1),
    curve_pixels=32,
)
SETUP = """
ballistic_shares = [0, 0.7]
shifts_um = [1000]
regions = 2
distances_um = []
localiser_shares = [0.3]
[glass]
roughness_um = 0.8
[layout]
iris_um = 2000
object_um = 1400
object_distance_um = 30_000
camera_distance_um = 60_000
"""


def diffuser(*arguments):
    return CliRunner().invoke(app, ["study", "diffuser", *map(str, arguments)], catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.suffix in (".csv", ".png", ".npy")}


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setitem(PRESETS, "quick", SMALL)


def test_a_stopped_study_resumes_and_shows_that_only_ballistic_light_carries_over(tmp_path):
    def stop_in_the_second_training(steps, description, total):
        for count, step in enumerate(steps):
            if count == 50 and description.endswith("regions-2"):
                steps.close()
                raise KeyboardInterrupt
            yield step

    folder, trained = tmp_path / "study", {}
    with pytest.raises(KeyboardInterrupt):
        run_study(folder, SMALL, DiffuserSetup.from_toml(SETUP), device="cpu", watch=stop_in_the_second_training)
    before = contents(folder)

    def count_steps(steps, description, total):
        trained[description] = list(steps)
        return trained[description]

    tables = run_study(folder, SMALL, DiffuserSetup.from_toml(SETUP), device="cpu", watch=count_steps)
    assert [steps[0].step for name, steps in trained.items() if name.startswith("Training")] == [40, 0]
    assert before.items() < contents(folder).items()

    one, two, ballistic = tables["generalisation"].itertuples()
    guess = one.mean_object_pearson
    assert min(one.pearson_at_0, two.pearson_at_0, ballistic.pearson_far) > guess + 0.05
    assert max(one.pearson_far, two.pearson_far) < guess
    np.testing.assert_allclose(tables["speckle"]["measured_ballistic"], [0, 0.7], atol=0.02)
    assert list(tables["localiser"]["frames_with_note"]) == [1, 1]
    assert {path.stem for path in folder.glob("*.png")} == {"correlation", "scores", "examples", "localiser"}

    (tmp_path / "setup.toml").write_text(SETUP)
    before = contents(folder)
    assert "pearson_far" in diffuser("--setup", tmp_path / "setup.toml", "-o", folder).stdout
    with pytest.raises(HoloflowError, match="other settings"):
        diffuser("-o", folder)
    assert contents(folder) == before


def test_recorded_pairs_are_learnt_and_scored_where_they_were_not(tmp_path):
    objects = read_objects(None, 8)[:500]
    np.save(tmp_path / "objects.npy", objects)
    for seed, name in enumerate(("here", "there")):
        matrix = np.random.default_rng(seed).normal(size=(64, 256, 2)) @ [1, 1j]
        np.save(tmp_path / f"{name}.npy", abs(objects.reshape(-1, 64) @ matrix).reshape(-1, 16, 16) ** 2)
    given = ["--objects", tmp_path / "objects.npy", "--speckles", tmp_path / "here.npy", "--unseen"]
    diffuser(*given, tmp_path / "there.npy", "-o", tmp_path / "out")
    here, there = pd.read_csv(tmp_path / "out" / "scores.csv").itertuples()
    assert (here.trained_on, there.trained_on) == (True, False)
    assert here.pearson > here.mean_object_pearson + 0.05 > there.pearson + 0.05

    np.save(tmp_path / "short.npy", np.ones((499, 16, 16)))
    with pytest.raises(HoloflowError, match="holds 499 speckles"):
        diffuser(*given, tmp_path / "short.npy", "-o", tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_a_recorded_series_gives_its_width_and_plateau_though_a_frame_is_lost(tmp_path):
    fixed, first, other = np.random.default_rng(0).normal(size=(3, 100, 140))
    (series := tmp_path / "series").mkdir()
    numbers = np.delete(np.arange(30), 2)
    for number in numbers:
        kept = 0.5 ** ((2 * number / 7) ** 2)
        picture = 0.5 * fixed + kept * first + np.sqrt(1 - kept**2) * other
        imageio.imwrite(series / f"{number}.png", (30_000 + 4000 * picture).astype(np.uint16))
    pd.DataFrame({"shift_um": 900 - 2 * numbers}).to_csv(tmp_path / "stage.csv")
    for name, shifts in {"step": ["--step-um", 2], "table": ["--shifts", tmp_path / "stage.csv"]}.items():
        diffuser("--series", series, *shifts, "-o", tmp_path / name)
        found = pd.read_csv(tmp_path / name / "speckle.csv").iloc[0]
        assert (found.width_um, found.plateau) == (pytest.approx(14, rel=0.03), pytest.approx(0.2, abs=0.03))


def test_objects_come_from_mnist_files_or_from_pictures_of_any_size(tmp_path):
    digits = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
    idx = struct.pack(">4I", 0x803, *digits.shape) + digits.tobytes()
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx))
    (labels := tmp_path / "t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 9) + bytes(9))
    np.testing.assert_allclose(read_objects(tmp_path, 28), digits / 255, atol=0.01)
    (cut := tmp_path / "cut-idx3-ubyte").write_bytes(idx[:-1])
    for path, cause in {labels: "images file", cut: "cut short", tmp_path / "absent": "no file"}.items():
        with pytest.raises(HoloflowError, match=cause):
            read_objects(path, 28)

    (folder := tmp_path / "pictures").mkdir()
    for number, digit in zip((9, 10, 11), digits, strict=True):
        imageio.imwrite(folder / f"{number}.png", digit.repeat(number - 7, 0).repeat(2, 1))
    np.testing.assert_allclose(read_objects(folder, 28), digits / 255, atol=0.01)


def test_no_object_is_both_learnt_and_held_out():
    objects = np.tile(read_objects(None, 8)[:60], (3, 1, 1))
    parts = [set(positions % 60) for positions in vars(Split.of(objects, 1000, 0)).values()]
    assert [len(part) for part in parts] == [42, 9, 9]
    assert len(set.union(*parts)) == 60


def test_the_full_network_fits_the_published_pictures():
    learning = PRESETS["full"].learning
    with torch.device("meta"):
        pictures = torch.empty(learning.batch, learning.pixels, learning.pixels)
        assert UNet(learning.channels)(pictures).shape == (learning.batch, 256, 256)


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("ballistic_shares = [30]", "less than or equal to 1"),
        ("[glass]\nroughnes_um = 1", "glass.roughness_um"),
        ("[glass]\nroughness_um = 0.1", "too smooth"),
        ("[glass]\nroughness_um = 30", "too steep"),
        ("distances_um = [100]", "in µm"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused_before_anything_is_written(tmp_path, setup, cause):
    (tmp_path / "setup.toml").write_text(setup)
    with pytest.raises(HoloflowError, match=cause):
        diffuser("--setup", tmp_path / "setup.toml", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()
