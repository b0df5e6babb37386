"""The files of high-speed cameras and microscopes, written here from their makers' layouts."""

import struct
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from holoflow.rig import HoloflowError


@pytest.fixture(scope="module")
def deep():
    return np.random.default_rng(0).integers(0, 4096, (5, 18, 32), np.uint16)


def packed(pixels, bits):
    """Return the values' lowest bits, end to end and highest first."""
    return np.packbits(np.unpackbits(pixels.astype(">u2").reshape(-1, 1).view("u1"), axis=1)[:, -bits:]).tobytes()


def save_cine(path, frames, times_s, compression=0):
    count, setup_bytes = len(frames), 10_000
    setup = bytearray(setup_bytes)
    setup[140:144] = b"ST" + struct.pack("<H", setup_bytes)
    setup[800:804] = struct.pack("<I", 781)  # the version of the software
    stamps = [(1_700_000_000 << 32) + round(time_s * 2**32) for time_s in times_s]
    tags = struct.pack(f"<IHH{count}Q", 8 + 8 * count, 1002, 1, *stamps)
    tags += struct.pack(f"<IHH{count}I", 8 + 4 * count, 1003, 0, *[1000] * count)
    table = 84 + setup_bytes + len(tags)
    head = struct.pack("<2sHHHiIiIIIIQ", b"CI", 44, 0, 1, 0, count, 0, count, 44, 84, table, stamps[0])
    head += struct.pack("<IiiHHIIiiII", 40, 32, 18, 1, 16, compression, len(frames[0]), 0, 0, 0, 4096)
    places = struct.pack(f"<{count}Q", *(table + 8 * count + at * (8 + len(frames[0])) for at in range(count)))
    path.write_bytes(head + setup + tags + places + b"".join(struct.pack("<II", 8, len(it)) + it for it in frames))


def test_a_phantom_film_has_its_own_stamps(tmp_path, deep, play):
    times_s = 0.9998 + np.arange(5) / 9000
    save_cine(path := tmp_path / "a.cine", [frame[::-1].tobytes() for frame in deep], times_s)
    played = play(path)
    np.testing.assert_array_equal(played.pixels, deep, strict=True)
    assert played.times_s == pytest.approx(times_s - times_s[0], abs=1e-9)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(HoloflowError, match="cut short"):
        play(path)


def test_a_phantoms_ten_bit_packing_is_made_linear(tmp_path, deep, play):
    light = deep / 4095
    codes = np.rint(64 + 950 * np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099))  # Rec. 709
    save_cine(tmp_path / "a.cine", [packed(frame, 10) for frame in codes], range(5), compression=256)
    np.testing.assert_allclose(play(tmp_path / "a.cine").pixels, 4000 * light, atol=5)


def test_a_norpix_sequence_has_its_stamps_and_its_gaps(tmp_path, deep, play):
    numbers = [0, 1, 2, 4, 5]
    head = struct.pack("<L24sll512s9Ld", 0xFEED, b"", 5, 1024, b"", 32, 18, 16, 12, 1152, 100, 5, 0, 8192, 10.0)
    stamps = [struct.pack("<LHH", 1_700_000_000, 2 * number, 500) for number in numbers]
    blocks = [head, *(frame.tobytes() + stamp for frame, stamp in zip(deep, stamps, strict=True))]
    (tmp_path / "a.seq").write_bytes(b"".join(block.ljust(8192, b"\0") for block in blocks))
    played = play(tmp_path / "a.seq")
    np.testing.assert_array_equal(played.pixels, deep, strict=True)
    assert (played.numbers, played.times_s) == (numbers, pytest.approx(np.divide(numbers, 500), abs=1e-6))


CIH = "#Camera Information Header\r\nRecord Rate(fps) : 2000\r\nTotal Frame : 5\r\nSave Step : 4\r\n"
CIH += "Image Width : 32\r\nImage Height : 18\r\nColor Bit : {}\r\n\r\n"
CIHX = "CIHX\0\x01<cih><imageDataInfo><resolution><width>32</width><height>18</height></resolution><colorInfo>"
CIHX += "<bit>{}</bit></colorInfo></imageDataInfo><frameInfo><totalFrame>5</totalFrame><skipFrame>4</skipFrame>"
CIHX += "</frameInfo><recordInfo><recordRate>2000</recordRate></recordInfo></cih>\0"


@pytest.mark.parametrize(("ending", "header"), [(".cih", CIH), (".cihx", CIHX)], ids=["cih", "cihx"])
@pytest.mark.parametrize("bits", [12, 16])
def test_a_photron_film_allows_for_the_frames_that_were_not_saved(tmp_path, deep, play, ending, header, bits):
    (tmp_path / "a.mraw").write_bytes(packed(deep, 12) if bits == 12 else deep.tobytes())
    with pytest.raises(HoloflowError, match=r"a\.cih, is not beside it"):
        play(tmp_path / "a.mraw")
    (tmp_path / f"a{ending}").write_bytes(header.format(bits).encode())
    for source in (tmp_path, tmp_path / "a.mraw", tmp_path / f"a{ending}"):
        played = play(source)
        np.testing.assert_array_equal(played.pixels, deep, strict=True)
        assert played.times_s == pytest.approx(np.arange(5) / 500)


def test_a_nikon_file_gives_the_chosen_slice_and_channel(tmp_path, deep, play, monkeypatch):
    """No library writes this format, so a stand-in takes the reader's place."""
    exposures = np.zeros((5, 3, 2, 18, 32), np.uint16)
    exposures[:, 2, 1] = deep

    class Reader:
        is_legacy, sizes = False, dict(zip("TZCYX", exposures.shape, strict=True))
        read_frame = exposures.reshape(15, 2, 18, 32).__getitem__

        def frame_metadata(self, index):
            return SimpleNamespace(channels=[SimpleNamespace(time=SimpleNamespace(relativeTimeMs=10 * index))])

    monkeypatch.setattr("nd2.ND2File", lambda _: nullcontext(Reader()))
    (tmp_path / "a.nd2").write_text("stand-in")
    with pytest.raises(HoloflowError, match="3 slices"):
        play(tmp_path / "a.nd2")
    played = play(tmp_path / "a.nd2:z3c2")
    np.testing.assert_array_equal(played.pixels, deep)
    assert played.times_s == pytest.approx([0.02, 0.05, 0.08, 0.11, 0.14])


@pytest.mark.parametrize(("kind", "dtype"), [("uint16", "<u2"), ("uint16be", ">u2"), ("float32", "<f4")])
def test_a_raw_file_needs_its_size_and_type(tmp_path, deep, play, kind, dtype):
    deep.astype(dtype).tofile(tmp_path / "a.raw")
    np.testing.assert_array_equal(play(tmp_path / f"a.raw:32x18:{kind}").pixels, deep)
    for choice, cause in {"": "end its name in its width", f":31x18:{kind}": "not a whole number"}.items():
        with pytest.raises(HoloflowError, match=cause):
            play(tmp_path / f"a.raw{choice}")


def test_any_other_ending_is_refused_with_advice(tmp_path, play):
    (tmp_path / "a.czi").write_text("unknown")
    with pytest.raises(HoloflowError, match="export it as a TIFF stack"):
        play(tmp_path / "a.czi")
