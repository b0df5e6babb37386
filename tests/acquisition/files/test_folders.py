"""Folders and lists of files."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from holoflow.acquisition.files import folder
from holoflow.acquisition.files.sequence import mean_frame, open_inputs
from holoflow.rig import HoloflowError


def save_images(path, stems, pictures, ending=".png"):
    paths = [path / f"{stem}{ending}" for stem in stems]
    for each, picture in zip(paths, pictures, strict=False):
        Image.fromarray(picture).save(each)
    return paths


@pytest.mark.parametrize(
    ("stems", "numbers"),
    [
        (["essai é 2.5_8", "essai é 2.5_9", "essai é 2.5_11"], [8, 9, 11]),
        (["run1.9", "run1.10", "run1.11"], [9, 10, 11]),
        (["f_0", "f_100", "f_300"], [0, 100, 300]),  # every hundredth frame
        (["a2_end", "a10_end", "B1_end"], [0, 1, 2]),
        (["a_1", "a_2", "b_1"], [0, 1, 2]),
        (["t0.05", "t0.1", "t0.15"], [0, 1, 2]),
        (["20240101120000", "20240101120001", "20240101120005"], [0, 1, 2]),
        (["103058", "103059", "103100"], [0, 1, 2]),
        (["ms_1000", "ms_1050", "ms_1100"], [0, 1, 2]),  # the rig has 20 frames a second
        (["ms_0", "ms_33", "ms_67"], [0, 1, 2]),
    ],
)
def test_a_folder_is_ordered_and_numbered_by_its_names(tmp_path, pictures, play, stems, numbers):
    save_images(tmp_path, stems, pictures, ".PNG")
    for stray in ("Thumbs.db", "._a_1.png", "rig.toml", "preview.avi", "settings.mat"):
        (tmp_path / stray).write_text("stray")
    played = play(tmp_path)
    assert (played.numbers, played.times_s) == (numbers, [number / 20 for number in numbers])
    np.testing.assert_array_equal(played.pixels, pictures[:3])


def test_a_background_among_numbered_frames_is_left_out(tmp_path, pictures, play):
    save_images(tmp_path, ["frame_4", "frame_5", "frame_7", "background"], pictures)
    played = play(tmp_path)
    assert played.numbers == [4, 5, 7]
    assert played.notes == [f"Left out of {tmp_path} for having no number: background.png"]


def test_a_list_of_paths_keeps_its_order(tmp_path, pictures, play):
    paths = save_images(tmp_path, range(6), pictures)
    assert play(paths[::2]).numbers == [0, 2, 4]
    np.testing.assert_array_equal(play([str(path) for path in paths[::-1]]).pixels, pictures[::-1])


@pytest.mark.parametrize("ending", [".tif", ".avi"])
def test_a_split_recording_is_one_film(tmp_path, pictures, play, save_video, small_rig, ending):
    save = save_video if ending == ".avi" else lambda *both: tifffile.imwrite(*both, photometric="minisblack")
    for stem, part in zip(["run", "run_1", "run_2"], np.split(pictures, [3, 5]), strict=True):
        save(tmp_path / f"{stem}{ending}", part)
    assert play(tmp_path).numbers == list(range(6))
    with open_inputs(tmp_path, small_rig) as inputs:
        for position in (5, 0, 3, 2, 4):
            np.testing.assert_array_equal(inputs.film[position].pixels, pictures[position])


@pytest.mark.parametrize(
    ("stems", "cause"),
    [(["beads", "control"], "not named as parts"), (["a1", "a2", "a4"], r"missing between \S*a2.npy and a4")],
)
def test_stacks_that_are_not_one_recording_are_refused(tmp_path, pictures, play, stems, cause):
    for stem in stems:
        np.save(tmp_path / stem, pictures)
    with pytest.raises(HoloflowError, match=cause):
        play(tmp_path)


@pytest.mark.parametrize("damaged", [0, 3, 5])
def test_a_damaged_image_is_a_lost_frame(tmp_path, pictures, play, damaged):
    paths = save_images(tmp_path, range(6), pictures)
    paths[damaged].write_bytes(paths[damaged].read_bytes()[:99])
    played, rest = play(tmp_path), np.delete(pictures, damaged, axis=0)
    assert played.lost == [damaged]
    assert f"{damaged}.png" in played.notes[0]
    np.testing.assert_array_equal(played.pixels, rest)
    np.testing.assert_allclose(mean_frame(tmp_path), rest.mean(axis=0))


def test_a_damaged_page_is_a_lost_frame(tmp_path, pictures, play):
    tifffile.imwrite(path := tmp_path / "a.tif", pictures, compression="zlib")
    with tifffile.TiffFile(path) as file, path.open("r+b") as raw:
        raw.seek(file.pages[2].dataoffsets[0])
        raw.write(bytes(50))
    played = play(path)
    assert (played.numbers, played.lost) == ([0, 1, 3, 4, 5], [2])


def test_files_that_vanish_end_the_work(tmp_path, pictures, small_rig):
    paths = save_images(tmp_path, range(6), pictures)
    with open_inputs(tmp_path, small_rig) as inputs:
        paths[3].unlink()
        with pytest.raises(HoloflowError, match="No such file"):
            inputs.film.records(3)


def test_a_long_folder_is_not_read_through(tmp_path, pictures, small_rig, monkeypatch):
    save_images(tmp_path, range(6), pictures)
    opened, open_stack = [], folder.open_stack
    monkeypatch.setattr(folder, "open_stack", lambda path, *rest: opened.append(path.stem) or open_stack(path, *rest))
    with open_inputs(tmp_path, small_rig) as inputs:
        inputs.film[4]
    assert set(opened) == {"0", "4"}


def test_other_bad_folders_and_files_are_refused_by_cause(tmp_path, pictures, play):
    for name in ("empty", "sizes", "mixed", "damaged"):
        (tmp_path / name).mkdir()
    save_images(tmp_path / "sizes", range(2), [pictures[0], pictures[0].T])
    np.save(tmp_path / "mixed/0", pictures[0])
    np.save(tmp_path / "mixed/1", pictures)
    np.save(tmp_path / "objects.npy", np.full((4, 5), None))
    for name in ("notes.txt", "damaged/0.png", "damaged/1.png"):
        (tmp_path / name).write_text("text")
    causes = {
        "absent.tif": "no file or folder",
        "empty": "holds no images",
        "sizes": "1.png is 18 x 32, the first 32 x 18",
        "sizes/0.png:c1": "leave out :c1",
        "mixed": "holds 6 frames",
        "damaged": "0.png: it is damaged, or not an image",
        "objects.npy": "Python objects",
        "notes.txt": "holoflow reads",
    }
    for name, cause in causes.items():
        with pytest.raises(HoloflowError, match=cause):
            play(tmp_path / name)
