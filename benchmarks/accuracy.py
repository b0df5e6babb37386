"""The localiser against the multiple-scattering simulator, on the published rig.

python -m benchmarks.accuracy            by density, and on samples that the rig file does not describe
python -m benchmarks.accuracy flows      tracks through each simulated flow
"""

import sys
from itertools import islice

import numpy as np

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.pipeline.flow.products import FlowAnalysis, view_um
from holoflow.pipeline.localiser import Localiser
from holoflow.rig import ERROR, POSITION, Rig, Simulation, vectors
from holoflow.simulation import match
from tests.support.samples import PUBLISHED, SimulatedHologram, follow, shoot

SHAPE = (1024, 1024)


def report(name: str, rig: Rig, shot: SimulatedHologram) -> None:
    localiser = Localiser(rig, [shot.frame])
    found = localiser(shot.frame)
    result, xyz_um = shot.score(found), vectors(found.particles, POSITION)
    mine, true = match(xyz_um, shot.truth_um)
    squares = np.square(xyz_um[mine] - shot.truth_um[true]).sum(axis=0)
    ratio = np.sqrt(squares / (np.square(vectors(found.particles, ERROR)[mine]).sum(axis=0) + 1e-12))
    estimate = localiser.rig.particle
    print(
        f"{name:26} {result.jaccard:7.3f} {result.xy_rms_um:6.3f} {result.z_rms_um:5.2f} {ratio[:2].mean():7.2f} "
        f"{ratio[2]:5.2f} {found.completeness:9.3f} {found.ballistic:6.3f} {shot.ballistic:6.3f}  "
        + (f"{estimate.diameter_um:.3f} µm, {estimate.index:.3f}" if estimate else "none"),
        localiser.rig.optics.spherical_aberration_rad or "",
        flush=True,
    )


def conditions() -> None:
    print(f"{'':26} Jaccard  xy µm  z µm  true/stated error  complete  ballistic, true  fitted as")
    for beads in (250, 500, 1000, 2000, 3000, 3400, 3700, 4000, 4400):
        report(f"{beads} in view", PUBLISHED, shoot(PUBLISHED, SHAPE, beads))
    for beads in (250, 500, 1000, 1500, 2000, 2200, 2500):
        report(f"{beads} all around, noisy", PUBLISHED, shoot(PUBLISHED, SHAPE, beads, real=True))
    unknown = PUBLISHED.varied(particle=None)
    for key, values in {
        "diameter_um": (0.3, 0.6, 1.4, 1.8),
        "index": (1.34, 1.43, 1.83),
        "spherical_aberration_rad": (-3.0, 6.0),
    }.items():
        for value in values:
            report(f"{key.split('_')[0]} {value}", unknown, shoot(PUBLISHED.varied(**{key: value}), SHAPE, 1000))


def flows() -> None:
    for flow in ("still", "poiseuille", "shear", "vortex"):
        simulation = Simulation(rows=SHAPE[0], columns=SHAPE[1], particles=500, flow=flow, speed_um_s=360)
        camera = SimulatedCamera(rig := PUBLISHED.model_copy(update={"simulation": simulation}))
        frames = list(islice(camera.frames(), 20))
        result = follow(Localiser(rig, frames), frames, camera)
        analysis = FlowAnalysis(view_um(rig, SHAPE))
        for found in result.detections:
            analysis.add(found)
        print(
            f"{flow:10} Jaccard {result.score.jaccard:.3f}, links found {result.link_recall:.3f}, "
            f"right {result.link_precision:.3f}, whole tracks {result.whole_tracks:.3f}",
            {
                name: np.round(analysis.report().summary[name], 3).tolist()
                for name in ("peak_speed_um_s", "diffusion_um2_s")
            },
            flush=True,
        )


if __name__ == "__main__":
    {"": conditions, "flows": flows}["".join(sys.argv[1:])]()
