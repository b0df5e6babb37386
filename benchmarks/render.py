"""The CPU time that `holoflow render` takes for each frame of 1024 x 1024 pixels with 500 moving particles.

python -m benchmarks.render
"""

import time
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.monitor import PIXELS, drifting
from holoflow.monitor.movie import render
from holoflow.recording import write_recording
from holoflow.rig import Rig, Setup
from tests.support.live_run import RIG

FRAMES = 40

if __name__ == "__main__":
    with TemporaryDirectory() as name:
        rig, source = Rig.from_toml(RIG), Path(name, "run.h5")
        setup = Setup(0, rig, np.ones((PIXELS, PIXELS), np.float32), "given", True, "", [])
        write_recording(source, rig, chain([setup], *islice(drifting(rig, 500, PIXELS, 30), FRAMES)))
        for suffix in (".mp4", ".gif"):
            start_s = time.process_time()
            render(source, source.with_suffix(suffix))
            print(f"{suffix}: {1000 * (time.process_time() - start_s) / FRAMES:.0f} ms of CPU a frame")
