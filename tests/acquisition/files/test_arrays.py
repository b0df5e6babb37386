"""Frames that are already in memory, and holoflow's own recordings."""

import numpy as np
import pytest

from holoflow.acquisition.files import open_inputs
from holoflow.recording import write_recording
from holoflow.rig import Frame, HoloflowError, Setup


def test_arrays_and_lists_have_no_times_without_a_rate(pictures, play, untimed_rig):
    for source, count in ((pictures, 6), (list(pictures), 6), (pictures[0], 1)):
        played = play(source, untimed_rig)
        assert played.times_s == [None] * count
        np.testing.assert_array_equal(played.pixels, pictures[:count], strict=True)


def test_a_recording_supplies_its_rig_background_and_times(tmp_path, pictures, small_rig):
    with open_inputs(pictures, small_rig, background=pictures) as inputs:
        background = inputs.background
    np.testing.assert_allclose(background, pictures.mean(axis=0))
    setup = Setup(7, small_rig, background, "given", True, "CPU", [])
    write_recording(tmp_path / "run.h5", small_rig, [Frame(7, 1.5, pictures[0]), setup])
    with open_inputs(tmp_path / "run.h5") as inputs:
        assert (inputs.rig, inputs.film[0].number, inputs.film[0].time_s) == (small_rig, 7, 1.5)
        np.testing.assert_array_equal(inputs.background, background)


def test_a_recordings_damaged_frame_is_lost(tmp_path, pictures, play, small_rig):
    write_recording(path := tmp_path / "run.h5", small_rig, [Frame(at, None, pictures[at]) for at in range(3)])
    path.write_bytes(path.read_bytes().replace(pictures[1].tobytes(), pictures[5].tobytes()))
    played = play(path)
    assert (played.numbers, played.lost) == ([0, 2], [1])


def test_the_rig_may_be_a_dict_of_its_tables(pictures, small_rig):
    with open_inputs(pictures, small_rig.model_dump()) as inputs:
        assert inputs.rig == small_rig


def test_bad_frames_and_rigs_are_refused_by_cause(pictures, play, small_rig):
    frames = [
        ([], "no frames"),
        ((picture for picture in pictures), "a list of arrays, not generator"),
        (np.ones(9), "neither"),
        ([np.ones(9)], "not .rows, columns"),
        (np.ones((8, 8), complex), "complex"),
        (np.full((8, 8), np.nan), "NaN"),
    ]
    for source, cause in frames:
        with pytest.raises(HoloflowError, match=cause):
            play(source)
    slow = small_rig.model_dump() | {"camera": {"pixel_pitch_um": 3.45, "frame_rate_hz": 1e-300}}
    for rig, cause in [(None, "give a rig file"), ({}, "optics is missing"), (3, "not int"), (slow, "frame_rate_hz")]:
        with pytest.raises(HoloflowError, match=cause):
            play(pictures, rig)
