import av
import numpy as np
import pytest

from holoflow.acquisition.files import open_inputs
from holoflow.acquisition.files.clock import frame_grid
from holoflow.acquisition.files.formats.video import Video

LEVELS = np.arange(10, 250, 4, dtype=np.uint8)
RAMP = np.tile(LEVELS[:, None, None], (1, 32, 48))
H264 = {"codec": "libx264", "pixel_format": "yuv420p", "crf": "5"}
CODINGS = {
    "lossless.avi": {"g": "10"},
    "closed.mp4": H264 | {"x264-params": "keyint=10:scenecut=0:b-adapt=0"},
    "open.mp4": H264 | {"x264-params": "keyint=10:scenecut=0:b-adapt=0:open-gop=1"},
    "closed.mkv": H264 | {"x264-params": "keyint=10:scenecut=0:b-adapt=0"},
    "h264.avi": H264 | {"x264-params": "keyint=10:scenecut=0:b-adapt=0:open-gop=1"},
    "xvid.avi": {"codec": "mpeg4", "pixel_format": "yuv420p", "g": "10", "bf": "2", "qmax": "2"},
}


@pytest.mark.parametrize("name", CODINGS)
def test_any_frame_is_reached_from_a_key_frame_nearby(tmp_path, save_video, small_rig, monkeypatch, name):
    save_video(tmp_path / name, RAMP, **CODINGS[name])
    decoded, decode = [], Video._decode
    monkeypatch.setattr(Video, "_decode", lambda *both: (decoded.append(each) or each for each in decode(*both)))
    with open_inputs(tmp_path / name, small_rig) as inputs:
        assert list(inputs.film.numbers) == list(range(len(RAMP)))
        for position in [*range(len(RAMP)), *np.random.default_rng(0).permutation(len(RAMP))]:
            decoded.clear()
            assert inputs.film[position].pixels.mean() == pytest.approx(LEVELS[position], abs=1.9)
            assert len(decoded) <= 15 or name == "h264.avi"  # which does not say in what order frames are shown


@pytest.mark.parametrize("name", ["lossless.avi", "closed.mp4", "closed.mkv"])
def test_frames_that_the_camera_dropped_keep_their_numbers(tmp_path, save_video, play, name):
    ticks = [*range(20), *range(23, 63)]
    save_video(tmp_path / name, RAMP, ticks=ticks, **CODINGS[name])
    assert play(tmp_path / name).numbers == ticks


@pytest.mark.parametrize("name", ["closed.mp4", "xvid.avi", "mjpeg.avi"])
def test_damage_costs_only_the_frames_up_to_the_next_key_frame(tmp_path, save_video, play, name):
    save_video(path := tmp_path / name, RAMP, **CODINGS.get(name, {"codec": "mjpeg", "pixel_format": "yuvj420p"}))
    whole = play(path)
    with av.open(path) as container, path.open("r+b") as raw:
        packet = list(container.demux(video=0))[24]
        raw.seek(packet.pos)
        raw.write(b"\xff" * packet.size)
    played = play(path)
    assert 0 < len(played.lost) <= (1 if name == "mjpeg.avi" else 12)
    np.testing.assert_array_equal(played.pixels, np.delete(whole.pixels, played.lost, axis=0))


def rings(times):
    """Return noisy fringes that drift by a third of a pixel in each unit of time. Equal times give equal frames."""
    y, x = np.mgrid[:48, :64]
    fringes = [128 + 40 * np.cos(((x - 20 - time / 3) ** 2 + (y - 24) ** 2) / 60) for time in times]
    noise = [np.random.default_rng(time).normal(0, 2, y.shape) for time in times]
    return np.add(fringes, noise).astype(np.uint8)


@pytest.mark.parametrize("name", ["lossless.avi", "closed.mp4", "closed.mkv"])
@pytest.mark.parametrize(
    ("video_hz", "rig_hz", "true_hz", "note"),
    [
        (400, None, 400, ""),
        (500, 30, 500, "the video's rate is used"),
        (30, None, 30, "may be only a playback rate"),
        (30, 500, 500, "the rig's rate is used"),
    ],
)
def test_times_hold_when_many_frames_were_dropped(
    tmp_path, save_video, play, untimed_rig, name, video_hz, rig_hz, true_hz, note
):
    ticks = [0, *sorted(np.random.default_rng(0).permutation(range(1, 80))[:57].tolist())]
    save_video(tmp_path / name, rings(ticks), ticks=ticks, rate=video_hz, **CODINGS[name])
    played = play(tmp_path / name, untimed_rig.varied(frame_rate_hz=rig_hz))
    assert played.numbers == ticks
    assert played.times_s == pytest.approx(np.divide(ticks, true_hz))
    assert [note in each for each in played.notes] == ([True] if note else [])


def test_an_unsteady_clock_gives_its_stamps(tmp_path, save_video, play):
    ticks = np.cumsum([0, *np.random.default_rng(0).integers(20, 90, 39)]).tolist()
    save_video(tmp_path / "a.mkv", rings(range(40)), ticks=ticks, rate=1000)
    assert play(tmp_path / "a.mkv").times_s == pytest.approx(np.divide(ticks, 1000))


@pytest.mark.parametrize("name", ["lossless.avi", "closed.mp4", "plain.mp4", "xvid.avi"])
@pytest.mark.parametrize("video_hz", [40, 24, 60])
def test_frames_repeated_to_raise_the_rate_count_once(tmp_path, save_video, play, untimed_rig, name, video_hz):
    times = np.arange(2 * video_hz) * 20 // video_hz
    save_video(tmp_path / name, rings(times), rate=video_hz, **CODINGS.get(name, H264 | {"crf": "18"}))
    played = play(tmp_path / name, untimed_rig)
    assert played.numbers == list(range(40))
    assert played.times_s == pytest.approx(np.arange(40) / 20, rel=0.01)
    assert "only repeat the one before" in played.notes[0]


def test_repeats_that_stand_for_dropped_frames_are_lost_frames(tmp_path, save_video, play):
    times = [0, 1, 1, 3, 4, 4, 4, 7, 8, 9, 10, 11, 12, 13, 14, 14, 16, 17]
    save_video(tmp_path / "a.avi", rings(times))
    assert play(tmp_path / "a.avi").numbers == sorted(set(times))


@pytest.mark.parametrize("crf", ["5", "23", "35"])
def test_lossy_coding_of_a_still_sample_is_not_taken_for_repeats(tmp_path, save_video, play, crf):
    still = rings([0]) + np.random.default_rng(0).normal(0, 1, (60, 48, 64))
    save_video(tmp_path / "a.mp4", still.astype(np.uint8), **H264 | {"crf": crf})
    assert play(tmp_path / "a.mp4").numbers == list(range(60))


@pytest.mark.parametrize("seed", range(20))
def test_any_steady_clock_shows_its_dropped_frames(seed):
    """The clock ticks 4 to 3000 times a frame, and up to 40% are dropped."""
    random = np.random.default_rng(seed)
    period = np.exp(random.uniform(np.log(4), np.log(3000)))
    numbers = np.flatnonzero(random.random(300) > random.uniform(0, 0.4))
    grid = frame_grid(np.rint(period * numbers + random.uniform(0, 1e6)), tick=1)
    assert list(grid.numbers) == list(numbers - numbers[0])
    assert (grid.period, grid.is_exact) == (pytest.approx(period, rel=1e-3), True)


def test_a_video_is_turned_as_it_is_displayed(tmp_path, save_video, play):
    save_video(tmp_path / "a.mov", pictures := rings(range(2)), "png", rotation=90)
    np.testing.assert_array_equal(play(tmp_path / "a.mov").pixels, np.rot90(pictures, axes=(1, 2)))
