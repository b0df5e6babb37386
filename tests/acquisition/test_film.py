import av
import imageio.v3 as imageio
import numpy as np
import pytest
import tifffile
from PIL import Image

from holoflow.acquisition.film import open_inputs
from holoflow.recording import write_recording
from holoflow.rig import Camera, Frame, HoloflowError, Setup

PICTURES = np.random.default_rng(0).integers(0, 256, (5, 18, 32), np.uint8)
DEEP = PICTURES.astype(np.uint16) * 251


def read(source, rig):
    with open_inputs(source, rig) as inputs:
        return list(inputs.film)


def save_video(path, pictures, codec, pixel_format):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=25)
        stream.height, stream.width, stream.pix_fmt = *pictures.shape[1:], pixel_format
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray" + "16le" * (picture.itemsize > 1))))
        container.mux(stream.encode())


def save_pages(path, pictures):
    for picture in pictures:
        tifffile.imwrite(path, picture, append=True)


def save_with_palette(path, pictures):
    image = Image.fromarray(255 - pictures[0])
    image.putpalette([255 - level for level in range(256) for _ in "RGB"])
    image.save(path)


def save_as_colour(path, pictures):
    imageio.imwrite(path, np.dstack([pictures[0]] * 3))


FORMS = {
    "stack.tif": (DEEP, tifffile.imwrite),
    "pages.TIFF": (DEEP, save_pages),
    "big-endian.tif": (DEEP, lambda path, data: tifffile.imwrite(path, data, byteorder=">", bigtiff=True)),
    "lzw.tif": (DEEP, lambda path, data: tifffile.imwrite(path, data, compression="lzw")),
    "imagej.tif": (DEEP, lambda path, data: tifffile.imwrite(path, data, imagej=True, truncate=True)),
    "three.tif": (DEEP[:3], lambda path, data: tifffile.imwrite(path, data, photometric="rgb", planarconfig=2)),
    "stack.npy": (DEEP.astype(np.float32), np.save),
    "one.npy": (DEEP[:1], lambda path, data: np.save(path, data[0])),
    "deep.png": (DEEP[:1], lambda path, data: imageio.imwrite(path, data[0])),
    "colour.png": (PICTURES[:1], save_as_colour),
    "colour.tif": (PICTURES[:1], save_as_colour),
    "alpha.png": (PICTURES[:1], lambda path, data: Image.fromarray(data[0]).convert("LA").save(path)),
    "channel.npy": (DEEP, lambda path, data: np.save(path, data[..., None])),
    "palette.bmp": (PICTURES[:1], save_with_palette),
    "film.avi": (PICTURES, lambda path, data: save_video(path, data, "ffv1", "gray")),
    "deep.mkv": (DEEP, lambda path, data: save_video(path, data, "ffv1", "gray16le")),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_its_pixels_in_any_order(tmp_path, small_rig, name):
    pictures, save = FORMS[name]
    save(tmp_path / name, pictures)
    with open_inputs(tmp_path / name, small_rig) as inputs:
        assert len(inputs.film) == len(pictures)
        for position in [*np.random.default_rng(1).integers(len(pictures), size=8), -1]:
            np.testing.assert_array_equal(inputs.film[position].pixels, pictures[position], strict=True)
        assert [frame.number for frame in inputs.film[:]] == list(range(len(pictures)))


def test_a_compressed_video_keeps_its_order_and_levels(tmp_path, small_rig):
    levels = np.arange(10, 250, 8, dtype=np.uint8)
    save_video(tmp_path / "film.mp4", np.tile(levels[:, None, None], (1, 32, 48)), "libx264", "yuv420p")
    means = [frame.pixels.mean() for frame in read(tmp_path / "film.mp4", small_rig)]
    np.testing.assert_allclose(means, levels, atol=3)


@pytest.mark.parametrize(
    ("stems", "numbers"),
    [
        (["run 2.5_8", "run 2.5_9", "run 2.5_11"], [8, 9, 11]),
        (["a2_end", "a10_end", "B1_end"], [0, 1, 2]),
        (["a_1", "a_2", "b_1"], [0, 1, 2]),
        (["20240101120000", "20240101120001", "20240101120005"], [0, 1, 2]),
    ],
)
def test_a_folder_is_ordered_and_numbered_by_its_names(tmp_path, small_rig, stems, numbers):
    for stem, picture in zip(stems, PICTURES, strict=False):
        imageio.imwrite(tmp_path / f"{stem}.png", picture)
    for stray in ("Thumbs.db", "._a_1.png", "rig.toml"):
        (tmp_path / stray).write_text("stray")
    frames = read(tmp_path, small_rig)
    assert [(frame.number, frame.time_s) for frame in frames] == [(number, number / 20) for number in numbers]
    np.testing.assert_array_equal([frame.pixels for frame in frames], PICTURES[:3])


def test_arrays_and_lists_have_no_times_without_a_rate(small_rig):
    rig = small_rig.model_copy(update={"camera": Camera(pixel_pitch_um=3.45)})
    for source, count in ((PICTURES, 5), (list(PICTURES), 5), (PICTURES[0], 1)):
        frames = read(source, rig)
        assert [frame.time_s for frame in frames] == [None] * count
        np.testing.assert_array_equal([frame.pixels for frame in frames], PICTURES[:count])


def test_a_recording_supplies_its_rig_background_and_times(tmp_path, small_rig):
    with open_inputs(PICTURES, small_rig, background=PICTURES) as inputs:
        background = inputs.background
    np.testing.assert_allclose(background, PICTURES.mean(axis=0))
    setup = Setup(7, small_rig, background, "given", True, "CPU", [])
    write_recording(tmp_path / "run.h5", small_rig, [Frame(7, 1.5, PICTURES[0]), setup])
    with open_inputs(tmp_path / "run.h5") as inputs:
        assert (inputs.rig, inputs.film[0].number, inputs.film[0].time_s) == (small_rig, 7, 1.5)
        np.testing.assert_array_equal(inputs.background, background)


@pytest.mark.parametrize("kept", [0, 0.02, 0.5])
@pytest.mark.parametrize("name", ["stack.tif", "pages.TIFF", "stack.npy", "deep.png", "palette.bmp", "film.avi"])
def test_a_file_cut_short_is_named_in_one_line(tmp_path, small_rig, name, kept):
    pictures, save = FORMS[name]
    save(path := tmp_path / name, pictures)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(HoloflowError, match=rf"\A.*{name}.*\Z"):
        read(path, small_rig)


def test_other_bad_input_is_refused_by_cause(tmp_path, small_rig):
    for folder in ("empty", "sizes", "stacks"):
        (tmp_path / folder).mkdir()
    imageio.imwrite(tmp_path / "sizes/0.png", PICTURES[0])
    imageio.imwrite(tmp_path / "sizes/1.png", PICTURES[0].T)
    tifffile.imwrite(tmp_path / "stacks/0.tif", DEEP)
    np.save(tmp_path / "objects.npy", np.full((4, 5), None))
    (tmp_path / "notes.txt").touch()
    causes = [
        (tmp_path / "absent.tif", "no file or folder"),
        (tmp_path / "empty", "holds no images"),
        (tmp_path / "sizes", r"1.png is 18 x 32, the first 32 x 18"),
        (tmp_path / "stacks", "holds 5 frames"),
        (tmp_path / "objects.npy", "Python objects"),
        (tmp_path / "notes.txt", "holoflow reads"),
        ([], "no frames"),
        ((picture for picture in PICTURES), "a list of arrays, not generator"),
        (np.ones(9), "neither"),
        ([np.ones(9)], "not .rows, columns"),
        (np.ones((8, 8), complex), "complex"),
        (np.full((8, 8), np.nan), "NaN"),
    ]
    for source, cause in causes:
        with pytest.raises(HoloflowError, match=cause):
            read(source, small_rig)
    with pytest.raises(HoloflowError, match="give a rig file"):
        read(PICTURES, None)
