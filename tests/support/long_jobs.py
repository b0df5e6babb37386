"""Compares the results of long jobs, and starts a Dask cluster for them."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from holoflow.rig import POSITION, VELOCITY, Rig
from holoflow.simulation import Score, match, score
from tests.support.live_run import IS_WINDOWS, RIG, wait_for

LOCATE = "locate film/frames --rig film/rig.toml"
FOR_DASK = {"PYTHONPATH": str(Path(__file__).with_name("windows_clock"))} if IS_WINDOWS else {}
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
