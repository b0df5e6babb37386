"""What a redraw of the whole window costs, whether its memory stays flat, and whether a fast stream makes it lag.

    xvfb-run -a -s "-screen 0 1920x1080x24" python -m benchmarks.monitor

Another process publishes 1024 x 1024 frames with moving particles over the real socket. The cost is the CPU time of the
window's process, which a busy machine disturbs less than it does the clock.
"""

import argparse
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from holoflow.rig import PARTICLE, POSITION, Detections, Rig, Setup, StampedFrame, Status
from holoflow.rig.client import Connection
from holoflow.rig.transport import RUN_SOCKETS, Endpoints, Publisher
from tests.support.live_run import RIG

PIXELS = 1024


def drifting(rig: Rig, particles: int, pixels: int, rate_hz: float) -> Iterator[tuple[StampedFrame, Detections]]:
    """Channel flow of up to 1 µm a frame. A particle that leaves comes back as a new track."""
    rng, width_um, sample = np.random.default_rng(0), pixels * rig.pixel_um, rig.sample
    frames = rng.normal(20_000, 2000, (4, pixels, pixels)).astype(np.uint16)
    rows, depth = np.zeros(particles, PARTICLE), rng.uniform(0, 1, particles)
    start_um, step_um = rng.uniform(0, width_um, particles), 4 * depth * (1 - depth)
    rows["y_um"] = rng.uniform(0, width_um, particles)
    rows["z_um"] = sample.z_min_um + depth * (sample.z_max_um - sample.z_min_um)
    rows["vx_um_s"] = step_um * rate_hz
    for number in count():
        laps, rows["x_um"] = np.divmod(start_um + number * step_um, width_um)
        rows["particle"] = np.arange(particles) + particles * laps
        seen = rows.copy()
        for name in POSITION:
            seen[name] += rng.normal(0, 0.05, particles)
        time_s = number / rate_hz
        yield StampedFrame(number, time_s, frames[number % 4], time.time()), Detections(number, time_s, seen, 0.9)


def publish(endpoints: Endpoints, particles: int, rate_hz: float) -> None:
    with Publisher(endpoints) as publisher:
        due_s = time.monotonic()
        for shot, found in drifting(Rig.from_toml(RIG), particles, PIXELS, rate_hz):
            publisher.send(shot, found, *[Status(camera_hz=rate_hz)] * (shot.number % 10 == 0))
            due_s = max(due_s + 1 / rate_hz, time.monotonic() - 0.1)
            time.sleep(max(0, due_s - time.monotonic()))


def measure(particles: int, rate_hz: float, duration_s: float, size: tuple[int, int]) -> str:
    from PySide6.QtCore import QEventLoop, QTimer

    from holoflow.monitor.link import Link
    from holoflow.monitor.viewfinder import Viewfinder
    from holoflow.monitor.window import Window

    samples, process = [], psutil.Process()

    def sample() -> None:
        if (shown := window.hologram.shown) and not (samples and samples[-1][0] == shown.frame.number):
            now_s, lag_s = time.monotonic(), time.time() - shown.frame.utc_s
            samples.append((shown.frame.number, now_s, time.process_time(), lag_s, process.memory_info().rss / 1e6))

    with TemporaryDirectory() as name:
        endpoints = Endpoints.offer(folder := Path(name), RUN_SOCKETS)
        source = multiprocessing.get_context("spawn").Process(target=publish, args=(endpoints, particles, rate_hz))
        source.start()
        try:
            with Link(Connection(folder)) as link, closing(Viewfinder(endpoints)) as viewfinder:
                window = Window(link, "benchmark", folder, folder / "monitor.ini", viewfinder)
                window.take(Setup(0, Rig.from_toml(RIG), np.ones((PIXELS, PIXELS), np.float32), "given", True, "", []))
                window.resize(*size)
                window.docks.reset()
                window.volume.canvas.scene().sigPrepareForPaint.connect(sample)  # only what is painted counts
                window.show()
                QTimer.singleShot(round(1000 * duration_s), (loop := QEventLoop()).quit)
                loop.exec()
                window.close()
        finally:
            source.kill()
            source.join()
    numbers, clock_s, cpu_s, lag_s, memory_mb = np.array(samples[len(samples) // 3 :]).T  # once the history is full
    redraws, half = len(numbers) - 1, len(numbers) // 2
    return (
        f"{particles} particles at {np.ptp(numbers) / np.ptp(clock_s):.0f} frames/s, {size[0]} x {size[1]}: "
        f"{1000 * np.ptp(cpu_s) / redraws:.1f} ms of CPU a redraw, {redraws / np.ptp(clock_s):.1f} redraws/s; "
        f"lag {1000 * np.median(lag_s):.0f} ms, at most {1000 * lag_s.max():.0f}; "
        f"memory {np.median(memory_mb[:half]):.0f} MB, then {np.median(memory_mb[half:]):.0f}"
    )


if __name__ == "__main__":
    from PySide6.QtWidgets import QApplication

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=int, default=2000)
    parser.add_argument("--rate-hz", type=float, nargs="+", default=[40, 200])
    parser.add_argument("--duration-s", type=float, default=30)
    parser.add_argument("--size", type=int, nargs=2, default=[1366, 768])
    options, application = parser.parse_args(), QApplication([])
    application.setStyle("Fusion")
    for rate_hz in options.rate_hz:
        print(measure(options.particles, rate_hz, options.duration_s, tuple(options.size)), flush=True)
