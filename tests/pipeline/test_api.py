import warnings
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.cli.app import app
from holoflow.pipeline import FrameWarning, analyze, locate, stream
from holoflow.pipeline.notes import Notes
from holoflow.rig import POSITION, HoloflowError
from holoflow.simulation import Score, score

EMPTY_CELL = np.full((96, 128), 15_600)

pytestmark = pytest.mark.filterwarnings("ignore::holoflow.pipeline.FrameWarning")


@pytest.fixture(scope="module")
def pictures(small_rig):
    return np.array([frame.pixels for frame in islice(SimulatedCamera(small_rig).frames(), 3)])


def test_an_array_gives_its_particles(pictures, small_rig):
    found = locate(pictures, small_rig, EMPTY_CELL)
    total = Score()
    for (_, rows), (_, true_um) in zip(found.groupby("frame"), SimulatedCamera(small_rig).truth(), strict=False):
        total += score(rows[list(POSITION)].to_numpy(), true_um)
    assert list(found["time_s"].unique()) == [0, 0.05, 0.1]
    assert total.jaccard > 0.8


def test_every_form_of_input_gives_one_table(pictures, small_rig, tmp_path):
    np.save(tmp_path / "film.npy", pictures)
    (tmp_path / "rig.toml").write_text(small_rig.to_toml())
    from_list = locate(list(pictures), small_rig, EMPTY_CELL)
    pd.testing.assert_frame_equal(locate(tmp_path / "film.npy", tmp_path / "rig.toml", [EMPTY_CELL] * 2), from_list)
    (alone,) = stream(pictures[0], small_rig, EMPTY_CELL)
    assert len(alone.particles) == (from_list["frame"] == 0).sum()


def test_a_blank_film_warns_once(small_rig):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert locate([EMPTY_CELL] * 3, small_rig, EMPTY_CELL).empty
    assert [each.category for each in caught if str(each.message).startswith("Frame ")] == [FrameWarning]


@pytest.mark.parametrize("dead", [np.s_[:, 40, 50], np.s_[:, :8]], ids=["pixel", "border"])
def test_dead_pixels_do_not_empty_a_short_film_of_a_dirty_rig(small_rig, dead):
    dirt = gaussian_filter(np.random.default_rng(0).normal(size=EMPTY_CELL.shape), 3)
    film = np.array([frame.pixels for frame in islice(SimulatedCamera(small_rig).frames(), 12)])
    film = film * np.exp(0.15 * dirt / dirt.std())
    film[dead] = 0
    assert locate(film, small_rig)["frame"].nunique() == len(film)


def test_a_black_first_frame_does_not_spoil_the_background(pictures, small_rig):
    film = pictures * np.linspace(0.3, 1, pictures.shape[-1])
    found = locate([0 * film[0], *film], small_rig)
    np.testing.assert_allclose(found[list(POSITION)], locate(film, small_rig)[list(POSITION)], atol=0.01)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda picture: (picture.astype(int) - 2**15).astype(np.int16), "negative"),
        (lambda picture: picture - 0.99 * EMPTY_CELL, "negative"),
        (lambda picture: np.pad(picture, 8), "black border"),
    ],
)
def test_pixels_that_are_not_light_are_named_as_the_cause(pictures, small_rig, spoil, cause):
    (found,) = stream(spoil(pictures[0]), small_rig)
    assert cause in found.note


def test_a_background_of_another_size_is_refused(pictures, small_rig):
    with pytest.raises(HoloflowError, match="background"):
        locate(pictures, small_rig, EMPTY_CELL.T)


def test_notes_that_differ_in_figures_are_told_once(random_detections):
    notes, texts = Notes(), ["", "explains 41%", "explains 3.5%", "blank", "explains 7%"]
    told = [line for frame, text in enumerate(texts) for line in notes.news(random_detections(frame, 0, note=text))]
    assert told == ["Frame 1: explains 41%", "Frame 3: blank"]
    assert notes.repeats() == ["The note on frame 1 applies to 3 frames in all"]


def test_notes_reach_the_warnings_the_table_the_recording_and_the_end_of_locate(pictures, small_rig, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for name, pixels in {"f0": pictures[0], "f1": EMPTY_CELL, "f2": EMPTY_CELL, "dark": pictures[0]}.items():
        np.save(folder / name, pixels)
    (tmp_path / "rig.toml").write_text(small_rig.varied(particle=None).to_toml())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        notes = locate(folder, tmp_path / "rig.toml").attrs["notes"]
    assert "dark.npy" in notes[0]
    assert any("µm" in note for note in notes), "the particle was estimated"
    assert notes[-1].endswith("(2 frames in all)")
    assert set(notes[:-1]) < {str(each.message) for each in caught}
    for command in (
        ["locate", folder, "--rig", tmp_path / "rig.toml", "-o", tmp_path / "run.h5"],
        ["export", tmp_path / "run.h5", "-o", tmp_path / "found.csv"],
    ):
        printed = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).stderr
        assert printed.splitlines()[-len(notes) :] == [f"Note: {note}" for note in notes]


def test_progress_is_shown_when_asked_for(pictures, small_rig, capsys):
    locate(pictures[0], small_rig, EMPTY_CELL, progress=True)
    assert "Localising" in capsys.readouterr().err


def test_a_table_in_memory_is_analysed_as_its_file_is(tmp_path):
    starts_um = np.random.default_rng(0).uniform(0, 50, (40, 3))
    frames = [
        pd.DataFrame(np.add(starts_um, [2 * n, 0, 0]), columns=POSITION).assign(frame=n, time_s=n / 10)
        for n in range(12)
    ]
    found = pd.concat(frames).rename_axis("particle").reset_index()
    found.to_csv(tmp_path / "found.csv")
    found.attrs["notes"] = ["from locate"]
    with pytest.raises(HoloflowError, match="no column frame"):
        analyze(found.drop(columns="frame"))
    own = found.assign(remark=[1, *["text"] * (len(found) - 1)]).set_index("frame", drop=False)  # as for trackpy
    report = analyze(own.sort_values("particle"))
    assert report.lines() == analyze(tmp_path / "found.csv").lines()
    assert report.notes[-1] == "from locate"
