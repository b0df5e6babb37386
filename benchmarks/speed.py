"""The localiser's speed, in yardsticks timed in the same run.

python -m benchmarks.speed             the published conditions
python -m benchmarks.speed sweep       frame sizes, densities and depths, through the API, `locate` and `live`
python -m benchmarks.speed cores       what more cores could give a tracked frame
"""

import io
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from itertools import islice
from pathlib import Path
from time import perf_counter, process_time, thread_time
from unittest.mock import patch

import numpy as np
import tifffile

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.cli.running import run
from holoflow.optics import Backend
from holoflow.pipeline import stream
from holoflow.pipeline.bench import WARM_UP_FRAMES, time_localiser, yardstick_s
from holoflow.pipeline.live import Plan
from holoflow.pipeline.localiser import Localiser
from holoflow.rig import PUBLISHED_RIG, Detections, Frame, Rig, Simulation
from tests.support.samples import PUBLISHED, shoot

FRAMES, LIVE_FRAMES = 7, 20
# Rows, columns, beads for each megapixel, and the depth of the cell in µm.
SWEEP = [
    (256, 256, 500, 50),
    (256, 256, 100, 500),
    (1024, 1024, 10, 50),
    (1024, 1024, 10, 500),
    (1024, 1024, 500, 50),
    (1024, 1024, 500, 500),
    (1024, 1024, 2000, 50),
    (1024, 1024, 2000, 500),
    (2048, 2048, 500, 500),
    (3000, 4096, 10, 50),
    (3000, 4096, 500, 500),
]
HOLOFLOW = Path(sys.executable).with_name("holoflow")


def published(unit_s: float) -> None:
    for beads in (250, 1000, 2000):
        frames = [shoot(PUBLISHED, (1024, 1024), beads, seed).frame for seed in range(FRAMES)]
        timing = time_localiser(PUBLISHED, frames, None, "auto")
        median_s = np.median(timing.delays_s)
        print(f"{beads:5} beads, unrelated frames: {median_s:.2f} s, {median_s / unit_s:.2f} yardsticks")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def sweep(unit_s: float) -> None:
    print("Yardsticks for a tracked frame; `locate` is the whole command over 7 frames, in seconds")
    print("       frame  per Mpx  depth |  first    API  per Mpx |  locate s    GB |   live")
    for rows, columns, per_megapixel, depth_um in SWEEP:
        megapixels = rows * columns / 2**20
        flow = Simulation(rows=rows, columns=columns, particles=round(per_megapixel * megapixels), speed_um_s=100)
        rig = PUBLISHED.varied(z_max_um=3 + depth_um, frame_rate_hz=30).model_copy(update={"simulation": flow})
        frames = list(islice(SimulatedCamera(rig).frames(), FRAMES))
        cold_s = time_localiser(rig, frames[:4], None, "auto").cold_s
        api_s = through_api(rig, frames)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "rig.toml").write_text(rig.to_toml())
            tifffile.imwrite(Path(folder, "frames.tif"), [frame.pixels for frame in frames], photometric="minisblack")
            locate_s, gigabytes = through_locate(folder)
        live_s = through_live(rig) if megapixels <= 1 else np.nan
        print(
            f"{columns:5} x {rows:4} {per_megapixel:8} {depth_um:6} | {cold_s / unit_s:6.2f} {api_s / unit_s:6.3f} "
            f"{api_s / unit_s / megapixels:8.2f} | {locate_s:9.1f} {gigabytes:5.2f} | {live_s / unit_s:6.3f}",
            flush=True,
        )


def cores(unit_s: float) -> None:
    """Run on one thread the tasks that would be shared out, and count only the time of the busiest core."""
    frames = list(islice(SimulatedCamera(PUBLISHED_RIG).frames(), 15))
    for count in (1, 2, 4, 8, 16):
        saved_s = []

        def shared(_: Backend, function: Callable, items: list, count: int = count, saved_s: list = saved_s) -> list:
            busy_s, results = np.zeros(count), []
            for item in items:
                start_s = thread_time()
                results.append(function(item))
                busy_s[busy_s.argmin()] += thread_time() - start_s
            saved_s.append(busy_s.sum() - busy_s.max())
            return results

        localiser, times_s = Localiser(PUBLISHED_RIG, frames, np.ones((1024, 1024)), device="cpu"), []
        with patch("holoflow.optics.backend.arrays.THREADS", count), patch.object(Backend, "map", shared):
            for frame in frames:
                saved_s.clear()
                start_s = process_time()
                localiser(frame)
                times_s.append(process_time() - start_s - sum(saved_s))
        print(f"{count:2} cores: {np.median(times_s[WARM_UP_FRAMES:]) / unit_s:.3f} yardsticks")


def through_api(rig: Rig, frames: list[Frame]) -> float:
    with warnings.catch_warnings(action="ignore"):
        done_s = [perf_counter() for _ in stream([frame.pixels for frame in frames], rig)]
    return float(np.median(np.diff(done_s)[2:]))


def through_locate(folder: str) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of the largest command so far."""
    start = perf_counter()
    command = [HOLOFLOW, "locate", "frames.tif", "--rig", "rig.toml", "-o", "found.csv"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6


def through_live(rig: Rig) -> float:
    """The time between localised frames, while the simulated camera shares the cores and sets the pace."""
    done_s = []

    def note(record: object) -> None:
        if isinstance(record, Detections):
            done_s.append(perf_counter())

    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run(Plan(rig=rig, camera="simulated", frames=LIVE_FRAMES, monitor=False), None, note)
    return float(np.median(np.diff(done_s)[len(done_s) // 2 - 1 :]))


if __name__ == "__main__":
    print(f"The yardstick takes {(yardstick := yardstick_s()):.2f} s")
    {"": published, "sweep": sweep, "cores": cores}["".join(sys.argv[1:])](yardstick)
