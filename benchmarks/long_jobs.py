"""Whether workers and resumed runs agree with one unbroken `locate`, and how its cost grows with the film.

    python -m benchmarks.long_jobs agreement [--frames 400] [--side 192] [--beads 20] [--dirty]
    python -m benchmarks.long_jobs scaling [--frames 400] [--side 192] [--beads 20]

Both film a channel 40 µm deep, with no background given. Times are CPU seconds, and are compared only within one
run of this script.
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
import tifffile
from scipy.ndimage import gaussian_filter

from tests.support.live_run import RIG, command, wait_for
from tests.support.long_jobs import LOCATE, SAMPLE, SPEED_UM_S, Agreement, chunks, local_cluster, matched


def finish(folder: Path, arguments: str) -> tuple[float, float]:
    """The CPU seconds after the command's first line, which ends its start-up, and its peak memory in MB."""
    with command(folder, arguments) as process:
        assert process.stdout
        assert process.stderr
        process.stdout.readline()
        start_s = sum(psutil.Process(process.pid).cpu_times()[:2])
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, process.stderr.read()
    return usage.ru_utime + usage.ru_stime - start_s, usage.ru_maxrss / 1024


def soil(frames: Path) -> None:
    """A fixed pattern, which the localiser has to estimate."""
    paths = sorted(frames.iterdir())
    pattern = gaussian_filter(np.random.default_rng(0).standard_normal(tifffile.imread(paths[0]).shape), 3)
    for path in paths:
        tifffile.imwrite(path, (tifffile.imread(path) * (1 + 0.05 * pattern / pattern.std())).astype(np.uint16))


def agreement(folder: Path) -> None:
    def against_truth(output: str) -> str:
        result, found, truth = matched(pd.read_csv(folder / output), pd.read_csv(folder / "film/truth.csv"))
        height = (truth["z_um"] - SAMPLE.z_min_um) / (SAMPLE.z_max_um - SAMPLE.z_min_um)
        slip_um_s = (found["vx_um_s"] - SPEED_UM_S * 4 * height * (1 - height)).abs().median()
        errors = f"{result.xy_rms_um:.3f} and {result.z_rms_um:.3f} µm RMS, {slip_um_s:.2f} µm/s median"
        return f"Jaccard {result.jaccard:.4f}, errors {errors}"

    def report(name: str, output: str) -> None:
        result = Agreement.of(one, pd.read_csv(folder / output))
        print(
            f"{name:28} Jaccard {result.score.jaccard:.4f}, links {result.links:.4f}, "
            f"velocities differ by {result.velocity:.1%}; against the truth {against_truth(output)}",
            flush=True,
        )

    def run_and_kill(output: str, options: str, victim: Callable[[psutil.Process], Any]) -> None:
        with command(folder, f"{LOCATE} -o {output} {options}") as process:
            wait_for(lambda: len(chunks(folder / output)) >= 2, limit_s=3600)
            victim(psutil.Process(process.pid)).kill()
            process.communicate()

    finish(folder, f"{LOCATE} -o one.csv")
    one = pd.read_csv(folder / "one.csv")
    print(f"one unbroken run, against the truth: {against_truth('one.csv')}", flush=True)
    finish(folder, f"{LOCATE} -o two.csv --workers 2")
    report("two workers", "two.csv")
    run_and_kill("lost.csv", "--workers 2", lambda command: command.children()[0])
    report("two workers, one killed", "lost.csv")
    with local_cluster(folder, 2) as (address, workers):
        run_and_kill("dask.csv", f"--scheduler {address}", lambda _: workers[0])
    report("two on Dask, one killed", "dask.csv")
    run_and_kill("resumed.csv", "", lambda command: command)
    finish(folder, f"{LOCATE} -o resumed.csv")
    report("no workers, killed, resumed", "resumed.csv")


def scaling(folder: Path, frames: int) -> None:
    (folder / "tenth").mkdir()
    for path in sorted((folder / "film/frames").iterdir())[:frames]:
        (folder / "tenth" / path.name).hardlink_to(path)
    for suffix in (".csv", ".h5"):
        (short_s, short_mb), (long_s, long_mb) = (
            finish(folder, f"locate {source} --rig film/rig.toml -o out-{at}{suffix}")
            for at, source in enumerate(["tenth", "film/frames"])
        )
        print(
            f"{suffix:5} {frames} frames: {short_s:.1f} s, {short_mb:.0f} MB. {10 * frames}: {long_s:.1f} s, "
            f"{long_mb:.0f} MB. Time x {long_s / short_s:.2f}, memory x {long_mb / short_mb:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["agreement", "scaling"])
    for option, default in {"--frames": 400, "--side": 192, "--beads": 20}.items():
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--dirty", action="store_true", help="multiply the frames by a fixed pattern")
    asked = parser.parse_args()
    with TemporaryDirectory() as name:
        length = asked.frames * (10 if asked.what == "scaling" else 1)
        size = f"--rows {asked.side} --columns {asked.side} --beads {asked.beads}"
        Path(name, "rig.toml").write_text(f"{RIG}frame_rate_hz = 20\n[simulation]\nspeed_um_s = {SPEED_UM_S}\n")
        finish(Path(name), f"simulate --rig rig.toml --flow --frames {length} {size} -o film")
        if asked.dirty:
            soil(Path(name, "film/frames"))
        agreement(Path(name)) if asked.what == "agreement" else scaling(Path(name), asked.frames)
