"""One hologram, saved in every form, gives the same particles."""

import struct
import zlib
from itertools import islice

import h5py
import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.pipeline import locate
from holoflow.rig import POSITION, HoloflowError

pytestmark = pytest.mark.filterwarnings("ignore::holoflow.pipeline.FrameWarning")

SHUFFLE = np.random.default_rng(0).permutation(256).astype(np.uint8)  # the index of each grey level
LEVEL = 15_600  # of the empty cell


def eight(film):
    return np.rint(film / 128).clip(0, 255).astype(np.uint8)


def rgb(picture):
    return np.stack([picture] * 3, axis=-1)


def tiff(convert=lambda film: film, **options):
    return lambda path, film: tifffile.imwrite(path, convert(film), **options)


def image(convert, **options):
    return lambda path, film: convert(Image.fromarray(eight(film[0]))).save(path, **options)


def with_palette(picture):
    shuffled = Image.fromarray(SHUFFLE[np.asarray(picture)])
    shuffled.putpalette(np.argsort(SHUFFLE).repeat(3).tolist())
    return shuffled


def save_pages(path, film):
    for picture in film:
        tifffile.imwrite(path, picture, append=True)


def save_with_thumbnail(path, film):
    tifffile.imwrite(path, film[0], metadata=None)
    tifffile.imwrite(path, film[0, ::4, ::4], metadata=None, append=True, subfiletype=1)


def hdf5(arrange, **options):
    def save(path, film):
        with h5py.File(path, "w", **options) as file:
            file["settings/exposure"], file["settings/matrix"], file["name"] = 0.01, np.eye(3), "beads"
            for name, array in arrange(film).items():
                file.create_dataset(name, data=array, compression="gzip")

    return save


def save_cells_73(path, film):
    with h5py.File(path, "w", userblock_size=512) as file:
        cells = [file.create_dataset(f"#refs#/{'ba'[at % 2]}{at}", data=each.T).ref for at, each in enumerate(film)]
        file["frames"] = np.array(cells, h5py.ref_dtype)[:, None]


def mat(arrange):
    return lambda path, film: scipy.io.savemat(path, {"gain": 2.0, "who": "me", **arrange(film)}, do_compression=True)


def cells(film):
    array = np.empty(len(film), object)
    array[:] = list(film)
    return array


def with_dead_pixels(film, value):
    spoilt = film.copy()
    spoilt[:, np.random.default_rng(0).random(film.shape[1:]) < 0.003] = value
    return spoilt


FALSE_COLOUR = np.stack([SHUFFLE, SHUFFLE[::-1], np.arange(256)]).astype(np.uint16) * 257
# Each has the number of frames that it keeps. A video's entry is its codec and pixel format.
FORMS = {
    "stack.tif": (5, tiff()),
    "pages.TIFF": (5, save_pages),
    "big-endian.tif": (5, tiff(byteorder=">", bigtiff=True)),
    "lzw.tif": (5, tiff(compression="lzw", predictor=True, tile=(32, 32))),
    "packed-12.tif": (5, tiff(lambda film: film >> 4, bitspersample=12)),
    "imagej.tif": (5, tiff(imagej=True, metadata={"axes": "TYX"})),
    "imagej-long.tif": (5, tiff(imagej=True, truncate=True)),
    "imagej-fire.tif": (5, tiff(eight, imagej=True, colormap=FALSE_COLOUR)),
    "imagej-rgb.tif": (5, tiff(lambda film: rgb(eight(film)), imagej=True)),
    "film.ome.tif": (5, tiff(metadata={"axes": "TYX"}, compression="zlib")),
    "one.ome.tif": (1, tiff(lambda film: film[0])),
    "three.tif": (3, tiff(lambda film: film[:3], photometric="rgb", planarconfig=2)),
    "thumbnail.tif": (1, save_with_thumbnail),
    "normalised.tif": (5, tiff(lambda film: (film / LEVEL).astype("f4"))),
    "contrast.tif": (5, tiff(lambda film: film / LEVEL - 1)),
    "undefined.tif": (5, tiff(lambda film: with_dead_pixels(film / LEVEL, np.nan))),
    "dead.tif": (5, tiff(lambda film: with_dead_pixels(film, 0))),
    "hot.tif": (5, tiff(lambda film: with_dead_pixels(film >> 4, 65535))),
    "white-is-zero.tif": (5, tiff(lambda film: 65535 - film, photometric="miniswhite")),
    "rgb.tif": (1, tiff(lambda film: rgb(film[0]))),
    "palette.tif": (1, image(with_palette)),
    "cmyk.tif": (1, image(lambda picture: picture.convert("CMYK"))),
    "inks.tif": (1, image(lambda picture: picture.convert("RGB").convert("CMYK"))),
    "ycbcr.tif": (1, image(lambda picture: picture.convert("YCbCr"))),
    "grey.png": (1, image(lambda picture: picture)),
    "deep.png": (1, lambda path, film: Image.fromarray(film[0]).save(path)),
    "deep-rgb.png": (1, lambda path, film: path.write_bytes(imagecodecs.png_encode(rgb(film[0] >> 4)))),
    "alpha.png": (1, image(lambda picture: picture.convert("LA"))),
    "palette.PNG": (1, image(with_palette)),
    "rgb.bmp": (1, image(lambda picture: picture.convert("RGB"))),
    "palette.bmp": (1, image(with_palette)),
    "12-bit.pgm": (
        1,
        lambda path, film: path.write_bytes(b"P5 128 96 4095\n" + (film[0] >> 4).astype(">u2").tobytes()),
    ),
    "grey.jpg": (1, image(lambda picture: picture, quality=95)),
    "cmyk.jpeg": (1, image(lambda picture: picture.convert("CMYK"), quality=95)),
    "raw.avi": (5, ("rawvideo", "bgr24")),
    "mjpeg.avi": (5, ("mjpeg", "yuvj420p")),
    "h264.mp4": (5, ("libx264", "yuv420p")),
    "deep.mkv": (5, ("ffv1", "gray16le")),
    "stack.npy": (5, lambda path, film: np.save(path, film.astype(">f4"))),
    "frames-last.npy": (5, lambda path, film: np.save(path, np.moveaxis(film, 0, -1))),
    "channel.npy": (5, lambda path, film: np.save(path, film[..., None])),
    "one.mat": (1, mat(lambda film: {"holo": film[0] / LEVEL})),
    "rgb.mat": (1, mat(lambda film: {"holo": rgb(eight(film[0]))})),
    "three.mat": (3, mat(lambda film: {"holo": np.moveaxis(film[:3], 0, -1)})),
    "struct.mat": (5, mat(lambda film: {"run": {"video": np.moveaxis(film, 0, -1)[:, :, None]}})),
    "cells.mat": (5, mat(lambda film: {"frames": cells(film)})),
    "from-python.mat": (5, mat(lambda film: {"holo": film})),
    "v7.3.mat": (5, hdf5(lambda film: {"holo": film.transpose(0, 2, 1)}, userblock_size=512)),
    "one-v7.3.mat": (1, hdf5(lambda film: {"holo": film[0].T}, userblock_size=512)),
    "cells-v7.3.mat": (5, save_cells_73),
    "other.h5": (5, hdf5(lambda film: {"entry/data": film})),
    "each.hdf5": (5, hdf5(lambda film: {f"frames/{at}": picture for at, picture in enumerate(film)})),
}
LOSSY = (".jpg", ".jpeg", ".mp4", "mjpeg.avi")


@pytest.fixture(scope="module")
def film(small_rig):
    return np.array([frame.pixels for frame in islice(SimulatedCamera(small_rig).frames(), 5)])


@pytest.fixture(scope="module")
def save(film, save_video):
    def save(path):
        _, form = FORMS[path.name]
        if callable(form):
            form(path, film)
        else:
            quality = {"crf": "10"} if "264" in form[0] else {"qmax": "2"}
            save_video(path, film if "16" in form[1] else eight(film), *form, **quality)
        return path

    return save


@pytest.fixture(scope="module")
def positions(small_rig):
    known = {}  # most forms give the very same pixels

    def positions(picture):
        if (key := picture.astype(float).tobytes()) not in known:
            known[key] = locate(picture, small_rig).sort_values("x_um")[list(POSITION)].to_numpy()
        return known[key]

    return positions


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_particles(tmp_path, name, save, play, film, positions):
    played = play(save(tmp_path / name))
    assert played.numbers == list(range(FORMS[name][0]))
    for picture, original in zip(played.pixels, film, strict=False):
        assert np.mean(abs(picture / np.median(picture) - original / np.median(original)) > 0.05) < 0.01
    expected_um = positions(film[0])
    error_um = abs(positions(played.pixels[0]) - expected_um).max(axis=0)
    assert len(expected_um) >= 4
    assert (error_um < np.array([0.02, 0.02, 0.15]) * (2 if name.endswith(LOSSY) else 1)).all()


CUT = ["stack.tif", "pages.TIFF", "imagej.tif", "imagej-long.tif", "film.ome.tif", "deep.png", "deep-rgb.png"]
CUT += ["palette.bmp", "12-bit.pgm", "grey.jpg", "raw.avi", "h264.mp4", "deep.mkv", "stack.npy", "one.mat", "v7.3.mat"]


@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
@pytest.mark.parametrize("name", [*CUT, "other.h5"])
def test_a_file_cut_short_gets_a_one_line_cause(tmp_path, name, kept, save, play, capfd):
    path = save(tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(HoloflowError, match=rf"\ACannot read .*{name}: \S.*\Z"):
        play(path)
    assert capfd.readouterr().err == ""


def huge_png(path, side):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))


def huge_tiff(path, side):
    tifffile.imwrite(path, np.zeros((16, 16), "u1"), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(side, dtype=4)


def huge_hdf5(path, side):
    with h5py.File(path, "w") as file:
        file.create_dataset("frames", (side, side, side), "u2", chunks=(1, 64, 64))


@pytest.mark.parametrize("side", [13_000, 1_000_000])
@pytest.mark.parametrize(("name", "write"), [("a.png", huge_png), ("a.tif", huge_tiff), ("a.h5", huge_hdf5)])
def test_a_header_that_claims_too_much_is_refused(tmp_path, name, write, side, play):
    write(tmp_path / name, side)
    with pytest.raises(HoloflowError, match="past the limit of 160 million"):
        play(tmp_path / name)
