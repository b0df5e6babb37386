"""Folders and lists of files."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from holoflow.acquisition.files import folder, mean_frame, open_inputs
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
        (["20240101_103058", "20240101_103059", "20240101_103100"], [0, 1, 2]),
        (["20240101_000000", "20240101_000002", "20240101_000004"], [0, 2, 4]),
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
    assert played.notes == [f"Left out of {tmp_path} for not being numbered with the rest: background.png"]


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
        with pytest.raises(HoloflowError, match=r"No such file|not found|cannot find"):
            inputs.film.records(3)


def test_a_long_folder_is_not_read_through(tmp_path, pictures, small_rig, monkeypatch):
    save_images(tmp_path, range(6), pictures)
    opened, open_stack = [], folder.open_stack
    monkeypatch.setattr(folder, "open_stack", lambda path, *rest: opened.append(path.stem) or open_stack(path, *rest))
    with open_inputs(tmp_path, small_rig) as inputs:
        inputs.film[4]
    assert set(opened) == {"0", "1", "2", "4"}  # the first three would show doubled frames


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


def many(count):
    return np.random.default_rng(1).integers(0, 256, (count, 18, 32), np.uint8)


KEPT = [0, 1, 2, 4, 5, 8, 9, 10, 12, 13]


@pytest.mark.parametrize(
    ("name", "rate_hz"),
    [
        (lambda n: f"shot_{1000 + 50 * n}", 20),
        (lambda n: f"shot_{round(n * 1000 / 30)}", 30),
        (lambda n: f"shot_{2 * n}", 500),
        (lambda n: f"shot_{50 * n}ms", None),
        (lambda n: f"t={n / 20:.3f}s", None),
        (lambda n: str(1_790_000_000_123 + 50 * n), None),
        (lambda n: f"cam_20260101_{[105959, 110000][n >= 8]}_{(600 + 50 * n) % 1000:03}", None),
    ],
)
def test_files_named_by_a_clock_keep_their_times_when_some_are_missing(tmp_path, play, untimed_rig, name, rate_hz):
    save_images(tmp_path, map(name, KEPT), many(len(KEPT)))
    played = play(tmp_path, untimed_rig.varied(frame_rate_hz=rate_hz))
    assert played.numbers == KEPT
    assert played.times_s == pytest.approx(np.divide(KEPT, rate_hz or 20))


def test_a_shots_number_before_the_frames_does_not_count_as_time(tmp_path, pictures, play):
    save_images(tmp_path, [f"C001H001S{10000001 + n}" for n in (0, 1, 3)], pictures)
    played = play(tmp_path)
    assert (played.numbers, played.times_s) == ([10000001, 10000002, 10000004], [0, 0.05, 0.15])


@pytest.mark.parametrize(
    "name", ["view_{camera}_{n}", "a{camera}_{n:04}", "frame_{n}_c{camera}", "{side}_{n}", "{n}_{side}"]
)
def test_two_cameras_in_one_folder_are_refused_with_a_pattern_that_chooses_one(tmp_path, pictures, play, name):
    stems = [name.format(camera=camera, side="lr"[camera - 1], n=n) for camera in (1, 2) for n in range(3)]
    save_images(tmp_path, stems, pictures)
    with pytest.raises(HoloflowError, match="two cameras") as refusal:
        play(tmp_path)
    np.testing.assert_array_equal(play(str(refusal.value).split('"')[1]).pixels, pictures[:3])


@pytest.mark.parametrize("stems", [["view_1_0", "view_2_0"], ["a_1_0", "a_2_0"], ["cam1", "cam2"]])
def test_two_cameras_stacks_are_not_joined(tmp_path, pictures, play, stems):
    for stem in stems:
        np.save(tmp_path / stem, pictures)
    with pytest.raises(HoloflowError, match="two cameras"):
        play(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"img_channel000_position000_time{n:09}_z000",
        lambda n: f"{n:04}_{1790000000 + 7 * n}",
        lambda n: f"2026-01-01 10-{30 + n // 60}-{n % 60:02}",
        lambda n: f"camera_{n}",
    ],
)
def test_one_cameras_names_may_hold_several_numbers(tmp_path, play, name):
    save_images(tmp_path, map(name, range(70)), many(70))
    assert play(tmp_path).numbers == list(range(70))


def test_a_numbered_stray_is_left_out_and_a_second_format_is_refused(tmp_path, pictures, play):
    save_images(tmp_path, ["f_4", "f_5", "f_7", "dark_1"], pictures)
    assert play(tmp_path).numbers == [4, 5, 7]
    save_images(tmp_path, ["f_4", "f_5", "f_7"], pictures, ".bmp")
    with pytest.raises(HoloflowError, match="different films"):
        play(tmp_path)


def test_doubled_pictures_count_once(tmp_path, pictures, play):
    save_images(tmp_path, range(12), pictures.repeat(2, axis=0))
    played = play(tmp_path)
    assert played.times_s == [n / 20 for n in range(6)]
    np.testing.assert_array_equal(played.pixels, pictures)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", [".tif", ".png"])
def test_a_picture_is_read_as_its_orientation_tag_shows_it(tmp_path, pictures, play, orientation, ending):
    image = Image.fromarray(pictures[0])
    (exif := image.getexif())[0x0112] = orientation
    image.save(tmp_path / f"a{ending}", exif=exif)
    played = play(tmp_path)
    np.testing.assert_array_equal(played.pixels[0], ImageOps.exif_transpose(image))
    assert len(played.notes) == (orientation > 1)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_split_imagej_stack_that_overstates_its_frames_is_read(tmp_path, pictures, play, untimed_rig, compression):
    header = {"description": "ImageJ=1.54f\nimages=6\nframes=6\nfinterval=0.1\n", "metadata": None}
    for at, part in enumerate(np.split(pictures, [4])):
        tifffile.imwrite(tmp_path / f"run_{at}.tif", part, photometric="minisblack", compression=compression, **header)
    played = play(tmp_path, untimed_rig)
    np.testing.assert_array_equal(played.pixels, pictures)
    assert played.times_s == pytest.approx(np.arange(6) / 10)
