import av
import numpy as np
import pytest

from holoflow.acquisition.files.sequence import open_inputs
from holoflow.acquisition.files.video import Video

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
