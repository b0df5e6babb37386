"""Tracks and analyses four known flows, and prints each figure beside its true value.

python -m benchmarks.flow_accuracy
"""

import numpy as np

from holoflow.pipeline.flow import Tracker
from holoflow.pipeline.flow.products import FlowAnalysis
from tests.support.point_flows import RATE_HZ, STILL, Suspension, as_detections, poiseuille, shear, vortex

FRAMES = 100
FLOWS = {  # with the true peak speed, flow rate and wall shear rate
    "still": (STILL, ()),
    "poiseuille": (poiseuille(12), (360, 120_000, 2.88)),
    "shear": (shear(12), (360, 90_000, 0.72)),
    "vortex": (vortex(12), ()),
}
NAMES = ("diffusion_um2_s", "peak_speed_um_s", "flow_rate_um2_s", "wall_shear_rate_per_s")


def main() -> None:
    for name, (flow, truths) in FLOWS.items():
        suspension, misses_um = Suspension(flow, stuck=20), []
        tracker, analysis = Tracker(), FlowAnalysis([(0, 177), (0, 177), (0, 500)])
        for seen in suspension.frames(FRAMES, lost=[11]):
            prediction = tracker.predict(seen.frame / RATE_HZ)
            particle, _ = tracker.update(seen.frame / RATE_HZ, seen.xyz_um, seen.error_um)
            _, predicted, found = np.intersect1d(prediction.particle, particle, return_indices=True)
            misses_um.append((prediction.xyz_um[predicted] - seen.xyz_um[found])[seen.bead[found] >= suspension.stuck])
            analysis.add(as_detections(seen._replace(bead=particle)))
        report = analysis.report()
        miss_um = np.median(abs(np.vstack(misses_um)), axis=0) / 0.6745  # a standard deviation, were it Gaussian
        print(f"{name}: found {report.kind}, {len(report.stuck)} stuck; predictions miss by {miss_um.round(2)} µm")
        for quantity, truth in zip(NAMES, (suspension.step_um**2 / 2 * RATE_HZ, *truths), strict=False):
            print(f"  {quantity:24}{dict(report.lines())[quantity]:20}true {truth:g}")


if __name__ == "__main__":
    main()
