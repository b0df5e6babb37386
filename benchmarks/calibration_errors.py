"""Calibrate simulated imperfect rigs, and compare the stated errors with the true ones.

python -m benchmarks.calibration_errors [SEEDS]
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from holoflow.calibration import calibrate
from tests.support.imperfect_rig import DECLARED, STAGE, ImperfectRig


def main(seeds: int) -> None:
    results = defaultdict(list)
    for seed in range(seeds):
        rig = ImperfectRig(seed)
        captured = rig.captured()
        report = calibrate(DECLARED, replace(captured, grid=None) if seed % 2 else captured, STAGE)
        for name, true in rig.expected(report.calibration).items():
            if found := getattr(report.calibration, name):
                results[name].append((found.value - true, found.error))
        print(f"Seed {seed}", *report.notes, flush=True)
    print(f"{'':26}{'found':>6}{'rms miss':>10}{'rms error':>10}{'rms miss / error':>18}")
    for name, pairs in results.items():
        miss, error = np.transpose(pairs)
        rms = [np.sqrt(np.mean(each**2)) for each in (miss, error, miss / error)]
        print(f"{name:26}{len(pairs):6}{rms[0]:10.2g}{rms[1]:10.2g}{rms[2]:18.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
