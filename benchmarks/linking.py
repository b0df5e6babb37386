"""Links the same detections with holoflow's tracker and with trackpy at its best settings.

    python -m benchmarks.linking [BEADS ...]

trackpy gets a search over search ranges and depth weights, with and without its nearest-velocity predictor. The
settings with the fewest faults on the first frames link the whole film. holoflow has no settings.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from time import process_time
from typing import NamedTuple

import numpy as np
import pandas as pd
import trackpy
from trackpy.linking import SubnetOversizeException
from trackpy.predict import NearestVelocityPredict

from holoflow.pipeline.flow import Tracker
from tests.support.point_flows import Sighting, Suspension, poiseuille, score, vortex

FLOWS = {"slow": poiseuille(1), "fast": poiseuille(12), "vortex": vortex(12)}
FRAMES, TRIAL_FRAMES = 60, 8
AXES = ["x", "y", "z"]


class Settings(NamedTuple):
    predictor: str
    range_um: float  # sideways
    depth_weight: float  # how many times longer the range is in depth


def with_holoflow(frames: list[Sighting]) -> list[np.ndarray]:
    tracker, tracks = Tracker(), []
    for seen in frames:
        tracker.predict(seen.frame)
        tracks.append(tracker.update(seen.frame, seen.xyz_um, seen.error_um)[0])
    return tracks


def with_trackpy(frames: list[Sighting], settings: Settings) -> list[np.ndarray]:
    # Scaling the depth weighs it as a range for each axis would, and works with the predictors too.
    scale = np.array([1, 1, settings.depth_weight])
    options = {"search_range": settings.range_um, "adaptive_stop": 0.3, "adaptive_step": 0.8}
    if settings.predictor == "none":
        return [np.array(ids) for _, ids in trackpy.link_iter((seen.xyz_um / scale for seen in frames), **options)]
    predictor = NearestVelocityPredict()
    tables = (pd.DataFrame(seen.xyz_um / scale, columns=AXES).assign(frame=seen.frame) for seen in frames)
    return [table["particle"].to_numpy() for table in predictor.link_df_iter(tables, pos_columns=AXES, **options)]


def trial(link: Callable[[list[Sighting]], list[np.ndarray]], frames: list[Sighting]) -> tuple[int, float]:
    """Wrong and missed links together, and milliseconds of processor time a frame."""
    start = process_time()
    tracks = link(frames)
    spent_ms = 1000 * (process_time() - start) / len(frames)
    links = score(frames, tracks)
    return links.missed + links.wrong, spent_ms


def best_trackpy(frames: list[Sighting], ranges_um: list[float]) -> tuple[int, float, Settings]:
    """The best few settings on the first frames each link the whole film, since a predictor needs time to lock on."""
    trials = {}
    for settings in map(Settings._make, product(("none", "nearest"), ranges_um, (1, 2.5))):
        with suppress(SubnetOversizeException):
            trials[settings] = trial(partial(with_trackpy, settings=settings), frames[:TRIAL_FRAMES])
    finalists = sorted(trials, key=trials.__getitem__)[:5]
    return min((*trial(partial(with_trackpy, settings=settings), frames), settings) for settings in finalists)


def main() -> None:
    trackpy.quiet()
    print("flow    beads   links | faults: ours trackpy | ms a frame: ours trackpy | trackpy's best settings")
    for (name, flow), beads in product(FLOWS.items(), map(int, sys.argv[1:] or (250, 1000, 4000))):
        frames = list(Suspension(flow, beads).frames(FRAMES))
        ours, our_ms = trial(with_holoflow, frames)
        spacing_um = np.cbrt(177 * 177 * 500 / beads)  # much longer ranges overwhelm trackpy's search
        ranges_um = (1.5, 2, 3, 5) if name == "slow" else (5, 9, 13, 17, 21, 26, 33)
        theirs, their_ms, settings = best_trackpy(frames, [each for each in ranges_um if each < 1.1 * spacing_um])
        owed = score(frames, [seen.bead for seen in frames]).owed
        row = f"{name:7}{beads:6}{owed:8} | {ours:12}{theirs:8} | {our_ms:16.1f}{their_ms:8.1f} | {tuple(settings)}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
