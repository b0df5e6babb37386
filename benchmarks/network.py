"""What the network costs, in yardsticks timed in the same run, on frames that have no tracks to start from.

python -m benchmarks.network              the shipped network against plain peaks, alone and with the fit
python -m benchmarks.network published    the published DSN beside it; a minute or more on a CPU
"""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from holoflow.models import SHIPPED, Design
from holoflow.models.networks import build, pack_weights
from holoflow.optics import choose_backend
from holoflow.pipeline.bench import yardstick_s
from holoflow.pipeline.localiser import Operators
from holoflow.pipeline.localiser.detect.detectors import open_detector
from holoflow.rig import PUBLISHED_BEADS
from holoflow.simulation import Score
from holoflow.training.evaluation.networks import TRAINED, EvaluationCase, start_localiser

FRAMES = 6


def seconds(function: Callable[[], object]) -> float:
    start = perf_counter()
    function()
    return perf_counter() - start


def against_plain_peaks(unit_s: float) -> None:
    ways = {"plain peaks and fit": (None, True), "network and fit": (SHIPPED, True), "no fit": (SHIPPED, False)}
    print("Jaccard index, and the median frame's ms and yardsticks\nbeads", *(f"{name:>24}" for name in ways))
    for case in (EvaluationCase(TRAINED, beads, FRAMES) for beads in PUBLISHED_BEADS):
        localisers = [start_localiser(case, weights, fit, "auto") for weights, fit in ways.values()]
        totals, times_s = [Score()] * len(ways), np.zeros((FRAMES, len(ways)))
        for frame, shot in enumerate(case.holograms):
            for way, localiser in enumerate(localisers):
                start = perf_counter()
                found = localiser(shot.frame)
                times_s[frame, way] = perf_counter() - start
                totals[way] += shot.score(found)
        cells = zip(totals, np.median(times_s, axis=0), strict=True)
        print(f"{case.value:5}", *(f"{it.jaccard:11.3f} {1000 * s:6.0f} {s / unit_s:5.2f}" for it, s in cells))


def against_the_published_design(unit_s: float) -> None:
    """Its weights are untrained, which changes nothing of its cost."""
    backend, case = choose_backend(), EvaluationCase(TRAINED, 1000, 1)
    operators, flat = Operators(case.rig, case.shape, backend), backend.upload(case.holograms[0].frame.pixels)
    with TemporaryDirectory() as folder:
        published = Path(folder, "published.safetensors")
        published.write_bytes(pack_weights(build(Design(kind="published", channels=16)), {}))
        for name, weights in {"The small DSN": SHIPPED, "The published DSN": published}.items():
            detect = open_detector(weights, backend).for_frame(operators, flat)
            repeats = 1 if weights == published and backend.device == "cpu" else 5
            best_s = min(
                seconds(lambda detect=detect: detect(operators.solver.evaluate(operators.hologram(flat)), 0.5))
                for _ in range(repeats)
            )
            print(f"{name:18} from frame to positions: {1000 * best_s:7.0f} ms, {best_s / unit_s:7.2f} yardsticks")


if __name__ == "__main__":
    print(f"On the {choose_backend().name}. The yardstick takes {(yardstick := yardstick_s()):.2f} s")
    (against_the_published_design if sys.argv[1:] == ["published"] else against_plain_peaks)(yardstick)
