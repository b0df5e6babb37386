import gzip
import math
import os
import shutil
import subprocess
import sys
import threading
from collections import namedtuple
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.lib.recfunctions import drop_fields

from holoflow.recording import Account, Log, Recording, recover, require_new, table, write_recording
from holoflow.rig import FIGURES, Detections, Event, Frame, Gap, HoloflowError, Setup, StampedFrame
from tests.support.write_boundaries import check_boundaries


def frame(number, dtype=np.uint16):
    return Frame(number, number / 20, np.full((6, 10), number, dtype))


def setup(rig, kind):
    return Setup(3, rig, np.linspace(1, 2, 60, dtype=np.float32).reshape(6, 10), kind, True, "CPU", ["1 µm"])


def test_everything_comes_back(tmp_path, small_rig, random_detections):
    found = [random_detections(3, 4, 0.15), random_detections(7, 0, None, "too dense: 9 per µL")]
    given = setup(small_rig, "given")
    write_recording(tmp_path / "run.h5", small_rig, [given, frame(3), found[0], frame(4), frame(7), found[1]])
    with Recording(tmp_path / "run.h5") as run:
        assert run.rig == small_rig
        assert run.software.startswith("holoflow 0.")
        assert [(each.number, each.time_s) for each in run.frames] == [(3, 0.15), (4, 0.2), (7, 0.35)]
        np.testing.assert_array_equal(run.frames[-1].pixels, frame(7).pixels, strict=True)
        for read, written in zip([*run.detections, *run.setups], [*found, given], strict=True):
            np.testing.assert_equal(vars(read), vars(written))
        assert list(run.gaps) == [Gap(5, 2, "missed")]
        np.testing.assert_array_equal(run.given_background(), given.background)


def test_an_estimated_background_is_stored_but_not_offered_as_given(tmp_path, small_rig):
    write_recording(tmp_path / "run.h5", small_rig, [frame(3), setup(small_rig, "smooth")])
    with Recording(tmp_path / "run.h5") as run:
        assert run.setups[0].background_kind == "smooth"
        assert run.given_background() is None


def test_an_existing_file_is_kept(tmp_path, small_rig):
    (tmp_path / "run.h5").write_text("precious")
    with pytest.raises(HoloflowError, match="exists"):
        write_recording(tmp_path / "run.h5", small_rig, [frame(0)])
    assert (tmp_path / "run.h5").read_text() == "precious"


def test_pixels_are_never_narrowed(tmp_path, small_rig):
    write_recording(tmp_path / "run.h5", small_rig, [frame(0, np.uint8), frame(300)])
    with Recording(tmp_path / "run.h5") as run:
        assert [each.pixels.max() for each in run.frames] == [0, 300]


def test_a_run_rolls_on_and_its_files_open_as_one_or_alone(tmp_path, small_rig):
    shots = [StampedFrame(n, n / 20, np.full((20, 50), n, "u1"), 1.8e9 + n, n % 4, n // 9) for n in range(18)]
    with Log(tmp_path / "run.h5", small_rig, {"cell": "=1+1"}, file_bytes=3000) as log:
        for record in [Event(0, "camera", "settings", {"gain_db": 2}), setup(small_rig, "given"), *shots]:
            log.write(record)
    write_recording(tmp_path / "run-0099.h5", small_rig, [frame(99)])  # another run's
    with Recording(tmp_path / "run.h5") as run, Recording(tmp_path / "run-0003.h5") as third:
        assert len(run.parts) > 5
        np.testing.assert_equal([vars(shot) for shot in run.frames], [vars(shot) for shot in shots])
        assert 0 < len(third.frames) < 4
        for each in (run, third):
            assert (len(each.setups), [event.values for event in each.events]) == (1, [{"gain_db": 2}])
            assert each.metadata == {"cell": "=1+1"}
    (tmp_path / "run-0003.h5").unlink()
    with Recording(tmp_path / "run.h5", partial=True) as run:
        assert run.account().unexplained == len(third.frames)
    (tmp_path / "run.h5").unlink()
    with pytest.raises(HoloflowError, match=r"run-0002\.h5 exists"):
        require_new(tmp_path / "run.h5", [".h5"])


def test_a_filling_disk_ends_the_recording_whole(tmp_path, small_rig, monkeypatch):
    def frames():
        yield from (frame(0), frame(1))
        monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
        yield frame(2)

    with pytest.raises(HoloflowError, match="down to the floor"):
        write_recording(tmp_path / "run.h5", small_rig, frames())
    with h5py.File(tmp_path / "run.h5") as file:
        assert list(file["frames/index"]["frame"]) == [0, 1]
        assert b"down to the floor" in file["events/details"][:].tobytes()


def test_it_is_synced_to_the_disk_while_it_is_open(tmp_path, small_rig, monkeypatch):
    synced = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.fstat(descriptor).st_size and synced.set())
    with Log(tmp_path / "run.h5", small_rig) as log:
        log.write(StampedFrame.of(frame(0)))
        assert synced.wait(60)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_file_is_right_at_every_write_boundary(tmp_path):
    assert check_boundaries(tmp_path, frames=8) > 100


ENDLESS_WRITER = """
import itertools, pathlib, sys
import numpy as np
from holoflow.recording import write_recording
from holoflow.rig import PARTICLE, Detections, Frame, Rig

def records():
    for number in itertools.count():
        yield Frame(number, None, np.full((40, 50), number, np.uint16))
        yield Detections(number, None, np.full(number % 7, number, PARTICLE), 1.0, str(number))
        print(number, flush=True)

write_recording(pathlib.Path(sys.argv[1]), Rig.from_toml(sys.argv[2]), records())
"""


def assert_holds(path, count):
    with Recording(path) as run:
        assert min(len(run.frames), len(run.detections)) >= count
        assert all((each.pixels == number).all() for number, each in enumerate(run.frames))
        for number, found in enumerate(run.detections):
            assert (found.note, list(found.particles["x_um"])) == (str(number), [number] * (number % 7))


@pytest.mark.parametrize("count", [1, 40, 300])
def test_it_reads_while_written_and_after_a_kill(tmp_path, small_rig, count):
    command = [sys.executable, "-c", ENDLESS_WRITER, tmp_path / "run.h5", small_rig.to_toml()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            for _ in range(count):
                writer.stdout.readline()
            assert_holds(tmp_path / "run.h5", count)
        finally:
            writer.kill()
        count += len(writer.stdout.readlines())
    assert_holds(tmp_path / "run.h5", count)
    with Recording(tmp_path / "run.h5") as run:
        assert not run.parts[0].is_closed
        recover(run, tmp_path / "copy.h5")
    assert_holds(tmp_path / "copy.h5", count)
    with h5py.File(tmp_path / "copy.h5") as file:  # with no SWMR
        assert len(file["frames/pixels"]) >= count


def test_a_damaged_frame_is_never_passed_off_as_good(tmp_path, small_rig):
    write_recording(tmp_path / "run.h5", small_rig, map(frame, range(3)))
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file["frames/pixels"][1, 2, 3] = 0
    with Recording(tmp_path / "run.h5") as run:
        with pytest.raises(HoloflowError, match="frame 1 is damaged"):
            list(run.frames)
        recover(run, tmp_path / "copy.h5")
    with Recording(tmp_path / "copy.h5") as copy:
        assert copy.account() == Account(3, 2, 0, {"damaged": 1})


def test_half_a_copy_of_an_unclosed_file_is_refused(tmp_path, small_rig):
    def frames():
        yield from (Frame(number, None, np.ones((200, 200), np.uint8)) for number in range(20))
        (tmp_path / "half.h5").write_bytes((tmp_path / "run.h5").read_bytes()[:400_000])

    write_recording(tmp_path / "run.h5", small_rig, frames())
    with pytest.raises(HoloflowError, match="cut short"):
        Recording(tmp_path / "half.h5")


def test_an_unwritten_entry_ends_the_index(tmp_path, small_rig):
    write_recording(tmp_path / "run.h5", small_rig, [frame(5)])
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file["frames/index"].resize((2,))
    with Recording(tmp_path / "run.h5") as run:
        assert [each.number for each in run.frames] == [5]


def test_columns_are_read_by_name(tmp_path, small_rig, random_detections):
    write_recording(tmp_path / "run.h5", small_rig, [frame(0), random_detections(0, 1)])
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        del file["particles/rows"]
        file["particles/rows"] = np.array([(2.5, 9.0, 4)], [("z_um", "f4"), ("colour", "f4"), ("particle", "i8")])
        index = file["particles/index"][:]
        del file["particles/index"]
        file["particles/index"] = drop_fields(index, FIGURES)
    with Recording(tmp_path / "run.h5") as run:
        found: Detections = run.detections[0]
    assert found.particles[["particle", "z_um"]].tolist() == [(4, 2.5)]
    assert math.isnan(found.particles["x_um"][0])
    assert math.isnan(found.explained)


def test_other_files_are_refused_by_cause(tmp_path, small_rig):
    write_recording(tmp_path / "newer.h5", small_rig, [frame(0)])
    (tmp_path / "cut.h5").write_bytes((tmp_path / "newer.h5").read_bytes()[:900])
    (tmp_path / "text.h5").write_text("not HDF5")
    with h5py.File(tmp_path / "newer.h5", "r+") as file:
        file.attrs["version"] = 99
    with h5py.File(tmp_path / "foreign.h5", "w") as file:
        file["data"] = [1]
    causes = {"newer": "newer holoflow", "foreign": "not a holoflow", "cut": "Cannot read", "text": "Cannot read"}
    for name, cause in (causes | {"absent": "no recording"}).items():
        with pytest.raises(HoloflowError, match=cause):
            Recording(tmp_path / f"{name}.h5")


def test_a_recording_of_version_2_opens_whole(tmp_path):
    """Release 0.2.0 wrote it. In frame n, column number i of the two particles holds i + n and i + n + 20."""
    packed = Path(__file__).with_name("written_by_0.2.0.h5.gz").read_bytes()
    (tmp_path / "old.h5").write_bytes(gzip.decompress(packed))
    with Recording(tmp_path / "old.h5") as run:
        assert run.parts[0].attributes["version"] == 2
        recover(run, tmp_path / "new.h5")
    for name in ("old.h5", "new.h5"):
        with Recording(tmp_path / name) as run:
            assert (run.account(), run.notes, run.metadata) == (Account(4, 3, 0, {"missed": 1}), [], {"cell": "A"})
            assert [each.pixels.max() for each in run.frames] == [0, 1, 3]
            assert (run.rig.particle.diameter_um, run.setups[0].notes, run.events[-1].text) == (1, ["1 µm"], "pump on")
            assert (run.given_background() == 1).all()
            found = table(run.detections)
            assert run.detections[1].note == "a note"
        old_columns = found.loc[:, "particle":"diameter_um"].to_numpy()
        np.testing.assert_array_equal(old_columns, np.arange(13) + np.array([[0], [20], [3], [23]]))
        assert found.loc[:, "diameter_error_um":"direction_deg"].isna().all(axis=None)
        assert (found["explained"] == 0.75).all()


@pytest.fixture
def four_files(tmp_path, small_rig):
    with Log(tmp_path / "run.h5", small_rig) as log:
        for number in range(8):
            log.write(StampedFrame.of(frame(number)))
            if number % 2:
                log.roll()
    return sorted(tmp_path.iterdir(), key=lambda path: path.stem)


def test_a_renamed_first_file_still_opens_its_whole_run(four_files):
    with Recording(four_files[0].rename(four_files[0].with_name("beads.h5"))) as run:
        assert (list(run.frames.numbers), run.notes) == (list(range(8)), [])


def test_a_missing_middle_file_is_refused(four_files):
    four_files[1].unlink()
    with pytest.raises(HoloflowError, match=r"File 2 of the run is missing, between run.h5 and run-0003.h5.*recover"):
        Recording(four_files[0])


def test_a_missing_end_or_start_is_named(four_files):
    four_files[3].unlink()
    with Recording(four_files[0]) as run, Recording(four_files[1]) as second:
        assert run.notes == ["The run went on after run-0003.h5, but its next file is missing (run-0004.h5)"]
        assert "is file 2 of its run, and is read alone" in second.notes[0]


@pytest.mark.parametrize("cut", [0, 1, 3])
def test_the_sound_files_of_a_run_are_recovered(four_files, tmp_path, cut):
    four_files[cut].write_bytes(four_files[cut].read_bytes()[:5000])
    with pytest.raises(HoloflowError, match=rf"{four_files[cut].name} as a recording.*holoflow recover"):
        Recording(four_files[0])
    with Recording(four_files[0], partial=True) as run:
        recover(run, tmp_path / "copy.h5")
    with Recording(tmp_path / "copy.h5") as copy:
        assert [each.pixels.max() for each in copy.frames] == [number for number in range(8) if number // 2 != cut]
        assert list(copy.gaps) == ([Gap(2, 2, "damaged")] if cut == 1 else [])
        assert any(four_files[cut].name in event.text for event in copy.events if event.kind == "damage")
