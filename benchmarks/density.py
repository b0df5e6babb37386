"""How dense a flowing suspension can be held: from a cold start, and by raising the density 4% a frame.

    python -m benchmarks.density

The published rig, in Poiseuille flow of up to 12 µm a frame, with Brownian motion and camera noise. In a "wide"
cell the beads surround the view. A "narrow" channel runs along x and is only as wide as the view.
"""

from collections.abc import Iterator

import numpy as np

from holoflow.acquisition.simulated import POLYSTYRENE_BEAD
from holoflow.pipeline.localiser import Localiser
from holoflow.rig import Frame, Simulation
from holoflow.simulation import Sensor, Simulator, Spheres, Suspension
from tests.support.samples import PUBLISHED, SimulatedHologram

SHAPE = (1024, 1024)


def film(counts: list[int], narrow: bool) -> Iterator[SimulatedHologram]:
    simulator, rng = Simulator(PUBLISHED, SHAPE), np.random.default_rng(0)
    view_um = (SHAPE[1] * PUBLISHED.pixel_um, SHAPE[0] * PUBLISHED.pixel_um)
    cell_um = (simulator.cell_um[0], view_um[1]) if narrow else simulator.cell_um
    flow = Simulation(particles=max(counts), speed_um_s=360)
    suspension = Suspension(flow, PUBLISHED.sample, POLYSTYRENE_BEAD, cell_um, view_um)
    for number, count in enumerate(counts):
        xyz_um = simulator.wrap(suspension.xyz_um[: len(suspension.xyz_um) * count // max(counts)])
        pixels = Sensor().expose(simulator.intensity(Spheres(xyz_um, 1.0, 1.59)), rng)
        seen_um = xyz_um[simulator.in_view(xyz_um)]
        yield SimulatedHologram(
            Frame(number, number / 30, pixels), seen_um, np.nan, *np.full((len(seen_um), 2), (1.0, 1.59)).T
        )
        suspension.advance(1 / 30)


def follow(name: str, counts: list[int], narrow: bool, every: int) -> None:
    localiser = None
    for count, shot in zip(counts, film(counts, narrow), strict=True):
        localiser = localiser or Localiser(PUBLISHED, [shot.frame], np.ones(SHAPE))
        found = localiser(shot.frame)
        if (len(counts) - 1 - shot.frame.number) % every == 0:
            result = shot.score(found)
            precision = result.hits / max(result.hits + result.false, 1)
            print(
                f"{'narrow' if narrow else 'wide':6} {name}, frame {shot.frame.number:2}: {count} beads, "
                f"Jaccard {result.jaccard:.3f}, precision {precision:.3f}, completeness said {found.completeness:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    for narrow in (False, True):
        for beads in (1500, 2000):
            follow("cold", [beads] * 10, narrow, every=10)
        follow("ramp", [min(round(1000 * 1.04**number), 4000) for number in range(37)], narrow, every=3)
