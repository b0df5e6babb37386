"""Whether workers and resumed runs agree with one unbroken `locate`, and how its cost grows with the film.

    python benchmarks/long_jobs.py agreement [--frames 400] [--side 192] [--beads 20] [--dirty]
    python benchmarks/long_jobs.py scaling [--frames 400] [--side 192] [--beads 20]

Both film a channel 40 µm deep, with no background given. Times are CPU seconds, and are compared only within one
run of this script.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
import tifffile
from live_run import RIG, command, wait_for
from scipy.ndimage import gaussian_filter

from holoflow.optics import Score, match, score
from holoflow.rig import POSITION, VELOCITY, Rig

LOCATE = "locate film/frames --rig film/rig.toml"
SAMPLE, SPEED_UM_S = Rig.from_toml(RIG).sample, 40


def matched(first: pd.DataFrame, second: pd.DataFrame) -> tuple[Score, pd.DataFrame, pd.DataFrame]:
    """The score of one table against the other, and their hits, row for row."""
    total, pairs = Score(), []
    tables = [dict(list(table.groupby("frame"))) for table in (first, second)]
    for frame in sorted(tables[0].keys() | tables[1].keys()):
        mine, theirs = (each.get(frame, first[:0]) for each in tables)
        xyz_um = [rows[list(POSITION)].to_numpy(float) for rows in (mine, theirs)]
        total += score(*xyz_um)
        pairs.append([rows.iloc[hits] for rows, hits in zip((mine, theirs), match(*xyz_um), strict=True)])
    mine, theirs = (pd.concat(rows, ignore_index=True) for rows in zip(*pairs, strict=True))
    return total, mine, theirs


@dataclass(frozen=True)
class Agreement:
    score: Score
    links: float  # of the links that either table makes between particles that both have, the share that both make
    velocity: float  # the median difference, over the median speed
    lost_velocities: int  # rows that only the first table gives a velocity

    @classmethod
    def of(cls, first: pd.DataFrame, second: pd.DataFrame) -> "Agreement":
        total, mine, theirs = matched(first, second)
        links = [
            {link for track in rows.groupby("particle").indices.values() for link in pairwise(track)}
            for rows in (mine, theirs)
        ]
        one, other = (rows[list(VELOCITY)].to_numpy() for rows in (mine, theirs))
        return cls(
            total,
            len(links[0] & links[1]) / len(links[0] | links[1]),
            float(np.nanmedian(np.linalg.norm(one - other, axis=1)) / np.nanmedian(np.linalg.norm(one, axis=1))),
            int((np.isfinite(one[:, 0]) & np.isnan(other[:, 0])).sum()),
        )


def chunks(output: Path) -> list[Path]:
    """Those that an unfinished job has kept."""
    return sorted(output.parent.glob(f".{output.name}.unfinished/*/*.chunk"))


@contextmanager
def local_cluster(folder: Path, workers: int) -> Iterator[tuple[str, list["subprocess.Popen[bytes]"]]]:
    """A scheduler's address on the loopback interface, and its workers, started as a user starts them."""
    with ExitStack() as started:

        def start(*words: str) -> "subprocess.Popen[bytes]":
            process = subprocess.Popen(
                [Path(sys.executable).with_name("dask"), *words, *shared, "--dashboard-address=127.0.0.1:0"],
                cwd=folder,
                env=os.environ | {"HOLOFLOW_CORES": "1", "OMP_NUM_THREADS": "1", "TMPDIR": str(folder)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            started.enter_context(process)
            started.callback(process.kill)
            return process

        contact = folder / "scheduler.json"
        shared = ["--host=127.0.0.1", "--no-dashboard", f"--scheduler-file={contact}"]
        start("scheduler", "--port=0")
        processes = [start("worker", "--no-nanny", "--nthreads=1") for _ in range(workers)]
        address = wait_for(lambda: contact.exists() and re.search(r"tcp://[\d.:]+", contact.read_text()))[0]
        yield address, processes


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
