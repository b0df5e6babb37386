import warnings
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.optics import Score, score
from holoflow.pipeline import FrameWarning, locate, stream
from holoflow.pipeline.notes import Notes
from holoflow.rig import POSITION, HoloflowError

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


def test_a_background_of_another_size_is_refused(pictures, small_rig):
    with pytest.raises(HoloflowError, match="background"):
        locate(pictures, small_rig, EMPTY_CELL.T)


def test_notes_that_differ_in_figures_are_told_once(random_detections):
    notes, texts = Notes(), ["", "explains 41%", "explains 3.5%", "blank", "explains 7%"]
    told = [line for frame, text in enumerate(texts) for line in notes.news(random_detections(frame, 0, note=text))]
    assert told == ["Frame 1: explains 41%", "Frame 3: blank"]
    assert notes.repeats() == ["The note on frame 1 applies to 3 frames in all"]
