"""Analyses exact tracks in known channels over many seeds, and compares the true errors with the stated ones.

python -m benchmarks.flow_accuracy [SEEDS]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from tests.support import channel_flows as flows

FRAMES = 60
CHANNELS = {
    "slot": flows.slot(),
    "pipe at 30°": replace(flows.pipe(), angle_deg=30),
    "duct at 30°": replace(flows.duct(), angle_deg=30),
    "slip": flows.slot(slip=1 / 3),
    "shear-thinning": flows.slot(power=3),
    "Womersley": flows.womersley(),
    "triangle": flows.triangle(),
}


def main() -> None:
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 50)
    for name, tracers in CHANNELS.items():
        reports = [tracers.report(FRAMES, seed, cells=(1, 1, 1)) for seed in seeds]
        print(f"{name}: {dict(Counter(f'{report.kind} in {report.channel}' for report in reports))}")
        truth = tracers.truth | {"concentration_per_ul": 1e9 * tracers.per_um3, "diffusion_um2_s": tracers.diffusion}
        for quantity, true in truth.items():
            value, error = np.array([report.summary[quantity] for report in reports]).T
            rms, stated = np.sqrt(np.nanmean((value - true) ** 2)), np.sqrt(np.nanmean(error**2))
            figures = (
                f"bias {np.nanmean(value) / true - 1:+.2%}, rms error {rms / true:.2%}, over stated {rms / stated:.2f}"
            )
            print(f"  {quantity:24}{figures}, empty {np.isnan(value).sum()}", flush=True)


if __name__ == "__main__":
    main()
