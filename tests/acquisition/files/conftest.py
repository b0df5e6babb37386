import av
import numpy as np
import pytest

from holoflow.acquisition.files import open_inputs
from holoflow.rig import Camera, Event, Frame, Gap


@pytest.fixture(scope="session")
def pictures():
    return np.random.default_rng(0).integers(0, 256, (6, 18, 32), np.uint8)


@pytest.fixture(scope="session")
def untimed_rig(small_rig):
    return small_rig.model_copy(update={"camera": Camera(pixel_pitch_um=3.45)})


class Played:
    """All that a film gives the localiser."""

    def __init__(self, source, rig):
        with open_inputs(source, rig) as inputs:
            records = [record for at in range(len(inputs.film)) for record in inputs.film.records(at)]
        frames = [record for record in records if isinstance(record, Frame)]
        self.pixels = np.array([frame.pixels for frame in frames])
        self.numbers, self.times_s = [frame.number for frame in frames], [frame.time_s for frame in frames]
        self.lost = [record.frame for record in records if isinstance(record, Gap)]
        self.notes = [record.text for record in records if isinstance(record, Event)]


@pytest.fixture
def play(small_rig):
    return lambda source, rig=small_rig: Played(source, rig)


@pytest.fixture(scope="session")
def save_video():
    def save(path, pictures, codec="ffv1", pixel_format="gray", ticks=None, rate=25, rotation=0, **options):
        with av.open(path, "w") as container:
            stream = container.add_stream(codec, rate=rate, options=options)
            coder = stream.codec_context
            coder.height, coder.width, coder.pix_fmt = *pictures.shape[1:], pixel_format
            if rotation:
                stream.set_display_rotation(rotation)  # anticlockwise
            for tick, picture in zip(ticks or range(len(pictures)), pictures, strict=True):
                frame = av.VideoFrame.from_ndarray(picture, "gray16le" if picture.itemsize > 1 else "gray")
                frame.pts = tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())

    return save
