import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import tifffile

from holoflow.acquisition.files import open_inputs
from holoflow.models import SHIPPED
from holoflow.pipeline.batch import open_job_folder, open_workers
from holoflow.pipeline.batch.chunk import Chunk
from holoflow.pipeline.batch.stitching import Stitcher
from holoflow.pipeline.stream_localiser import localise_film
from holoflow.recording import Recording, table, write_recording
from holoflow.rig import Detections, Event, HoloflowError, Setup, StampedFrame
from tests.support.live_run import IS_WINDOWS, command, wait_for
from tests.support.long_jobs import LOCATE, chunks


def ctrl_c():
    raise KeyboardInterrupt


def keep_first(count):
    for path in sorted(Path("film/frames").iterdir())[count:]:
        path.unlink()


def test_an_unbroken_run_gives_exactly_one_localisers_table(run, unbroken):
    keep_first(70)
    assert run("found.csv") == []
    found = pd.read_csv("found.csv", dtype=dict(unbroken.dtypes))
    pd.testing.assert_frame_equal(found, unbroken[unbroken["frame"] < 70], check_exact=True)
    assert sorted(map(str, Path().iterdir())) == ["film", "found.csv"]


def test_a_run_resumes_after_sigterm_and_keeps_out_a_second(run, unbroken, assert_agrees):
    with command(Path.cwd(), f"{LOCATE} -o found.csv --device cpu") as process:
        wait_for(lambda: chunks(Path("found.csv")))
        psutil.Process(process.pid).suspend()
        with pytest.raises(HoloflowError, match="Another holoflow is writing"), open_job_folder(Path("found.csv"), ""):
            pass
        process.terminate()
        if not IS_WINDOWS:  # where terminating kills
            psutil.Process(process.pid).resume()
            assert "The same command resumes" in process.communicate()[1]
    assert not Path("found.csv").exists()
    assert run("found.csv")[0].startswith("Resuming")
    assert_agrees(unbroken, "found.csv")


def test_a_damaged_chunk_is_done_again_with_those_after_it(run, unbroken, assert_agrees):
    keep_first(110)
    run("found.csv", at={100: ctrl_c})
    first, second, *later = chunks(Path("found.csv"))
    content = bytearray(second.read_bytes())
    content[content.index(b'"frame":') + 9] ^= 1
    second.write_bytes(content)
    assert later
    assert run("found.csv") == [f"Resuming: {int(first.stem.split('-')[1])} of 110 frames are done"]
    assert_agrees(unbroken[unbroken["frame"] < 110], "found.csv")


def test_nothing_that_has_changed_is_mixed_with_earlier_work(run, monkeypatch):
    monkeypatch.setattr("holoflow.pipeline.batch.scheduler.KEEPING_PERIOD_S", 0)
    rig = Path("film/rig.toml").read_text()
    Path("film/deeper.toml").write_text(rig.replace("z_max_um = 50", "z_max_um = 55"))
    Path("film/rig.toml").write_text(f'{rig}[network]\nweights = "own.safetensors"\n')
    weights = Path(shutil.copy(SHIPPED, "film/own.safetensors"))

    def resumes(level=15_600, **changes):
        news, _ = run("found.csv", background=np.full((96, 128), level), at={0: ctrl_c}, **changes)
        assert news.startswith(("Resuming", "Starting afresh"))
        return news.startswith("Resuming")

    run("found.csv", background=np.full((96, 128), 15_600), at={3: ctrl_c})
    assert not resumes(level=15_000)
    assert not resumes(fit=False)
    assert not resumes(rig="film/deeper.toml")
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\0\0\0")
    assert not resumes()
    shutil.copy(SHIPPED, weights)
    Path("film/frames/log.txt").write_text("not a frame")
    assert resumes(), "the other runs must not have cost this one its work"
    tifffile.imwrite("film/frames/frame_000002.tif", tifffile.imread("film/frames/frame_000003.tif"))
    assert not resumes()


def test_an_output_that_appears_meanwhile_is_kept_and_so_is_the_work(run):
    keep_first(40)
    with pytest.raises(HoloflowError, match="File exists"):
        run("found.csv", at={35: lambda: Path("found.csv").write_text("precious")})
    assert Path("found.csv").read_text() == "precious"
    assert chunks(Path("found.csv"))


@pytest.fixture
def live_run(film):
    """Two epochs, the first with a background and no particle in its rig, as one localiser records them."""
    with open_inputs("film/frames", "film/rig.toml") as inputs:
        frames = [
            replace(StampedFrame.of(frame), epoch=frame.number // 70)
            for frame in inputs.film[:130]
            if frame.number != 9
        ]
        rig = inputs.rig.model_copy(update={"particle": None})
    write_recording(Path("raw.h5"), rig, [*frames[:50], Event(50, "note", "pump on"), *frames[50:]])
    with open_inputs("raw.h5", background=np.full((96, 128), 15_600)) as inputs:
        records = list(localise_film(inputs, fit=True, device="cpu"))
    write_recording(Path("live.h5"), rig, [each for each in records if getattr(each, "frame", 0) % 4 != 3])
    return records


def test_epochs_survive_workers_a_stop_and_a_fill(run, live_run, assert_agrees):
    expected = table(each for each in live_run if isinstance(each, Detections))
    with open_workers(2, None, "cpu", print) as workers:
        assert run("again.h5", "live.h5", None, workers=workers, at={90: ctrl_c}) == ["stopped"]
    assert run("again.h5", "live.h5", None)[0].startswith("Resuming")
    with Recording("again.h5") as again, Recording("live.h5") as live:
        assert_agrees(expected, found := table(again.detections))
        assert found.groupby("particle")["frame"].apply(lambda frames: (frames // 70).nunique()).max() == 1
        estimates = [{(each.epoch, each.rig, each.background.tobytes()) for each in h5.setups} for h5 in (again, live)]
        assert [len(each) for each in estimates] == [2, 2], "each epoch's are made once"
        assert [(each.frame, each.background_kind) for each in again.setups[:2]] == [(0, "given"), (70, "smooth")]
        assert (again.account(), list(again.events)) == (live.account(), list(live.events))
        for mine, theirs in zip(again.frames, live.frames, strict=True):
            assert (mine.number, mine.epoch, mine.pixels.tobytes()) == (
                theirs.number,
                theirs.epoch,
                theirs.pixels.tobytes(),
            )

    run("whole.csv", "live.h5", None, at={100: ctrl_c}, fill=True)
    assert run("whole.csv", "live.h5", None, fill=True)[0].startswith("Resuming")
    assert list(pd.read_csv("whole.csv")["frame"].unique()) == list(expected["frame"].unique())


def test_a_seam_that_loses_particles_is_noted_and_never_shares_a_number(small_rig, random_detections):
    def found(frame, numbers):
        rows = random_detections(0, 30).particles[: len(numbers)]
        rows["particle"] = numbers
        return Detections(frame, 0.0, rows, 0.9)

    stitcher = Stitcher()
    stitcher.begin(Chunk([]))
    stitcher.follow([Setup(0, small_rig, np.ones((96, 128)), "given", True, "", []), found(0, range(30))])
    stitcher.begin(Chunk([found(0, range(29, 14, -1))]))
    [joined] = stitcher.follow([found(1, range(29, -1, -1))])
    assert "only 50%" in joined.note
    assert joined.particles["particle"].tolist() == [*range(15), *range(44, 29, -1)]
    assert not stitcher.follow([found(2, range(30))])[0].note


def test_only_a_setup_that_a_seam_repeats_is_left_out(small_rig):
    dark = Setup(0, small_rig, np.ones((96, 128)), "smooth", True, "", [])
    lit, stitcher = replace(dark, frame=5, background=900 * dark.background), Stitcher()
    stitcher.begin(Chunk([]))
    assert [each.frame for each in stitcher.follow([dark, lit])] == [0, 5]
    stitcher.begin(Chunk([]))
    assert stitcher.follow([replace(lit, frame=64)]) == []
    stitcher.begin(Chunk([]))
    assert stitcher.follow([replace(lit, frame=128, model="spheres")])[0].model == "spheres"
