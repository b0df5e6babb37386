"""The tracker's time against the number of particles, and its memory over a long run.

python -m benchmarks.tracker_load
"""

from time import process_time

import numpy as np
import psutil

from holoflow.pipeline.flow import Tracker
from tests.support.point_flows import Suspension, poiseuille

LONG_FRAMES = 100_000


def times() -> None:
    print("beads | first link, ms | then ms a frame | µs a bead")
    for beads in (500, 1000, 4000, 16_000, 50_000):
        width_um = 177 * max(1, np.sqrt(beads / 4000))  # a larger view, beyond the densest that holograms allow
        tracker, spent_ms = Tracker(), []
        for seen in Suspension(poiseuille(12), beads, width_um).frames(72):
            start = process_time()
            tracker.predict(seen.frame)
            tracker.diameters(tracker.update(seen.frame, seen.xyz_um, seen.error_um, 1.0, 0.05)[0])
            spent_ms.append(1000 * (process_time() - start))
        steady_ms = np.mean(spent_ms[8:])
        print(f"{beads:5} | {spent_ms[1]:14.0f} | {steady_ms:15.1f} | {1000 * steady_ms / beads:9.1f}", flush=True)


def memory() -> None:
    print(" frame | tracks begun | live tracks | resident MB")
    tracker = Tracker()
    for seen in Suspension(poiseuille(12), 200).frames(LONG_FRAMES):
        live = len(tracker.predict(seen.frame).particle)
        particle, _ = tracker.update(seen.frame, seen.xyz_um, seen.error_um)
        if (frames := seen.frame + 1) == 1000 or frames % (LONG_FRAMES // 4) == 0:
            resident_mb = psutil.Process().memory_info().rss / 1e6
            print(f"{frames:6} | {particle.max():12} | {live:11} | {resident_mb:11.1f}", flush=True)


if __name__ == "__main__":
    memory()
    times()
