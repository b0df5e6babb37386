"""How dense a flowing suspension can be held, when its density rises by 4% a frame.

    python -m benchmarks.density
    python -m benchmarks.density constants     what each constant of message passing does to the densest cold frames

The published rig, in Poiseuille flow of up to 12 µm a frame, with Brownian motion and camera noise. In a "wide"
cell the beads surround the view. A "narrow" channel runs along x and is only as wide as the view.
"""

import sys
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

from holoflow.acquisition.simulated import POLYSTYRENE_BEAD
from holoflow.pipeline.localiser import Localiser
from holoflow.pipeline.localiser.fit import message_passing
from holoflow.rig import Frame, Simulation
from holoflow.simulation import Sensor, Simulator, Spheres, Suspension
from tests.support.samples import PUBLISHED, SimulatedHologram, shoot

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


def follow(counts: list[int], narrow: bool) -> None:
    localiser = None
    for count, shot in zip(counts, film(counts, narrow), strict=True):
        localiser = localiser or Localiser(PUBLISHED, [shot.frame], np.ones(SHAPE))
        found = localiser(shot.frame)
        result = shot.score(found)
        precision = result.hits / max(result.hits + result.false, 1)
        print(
            f"{'narrow' if narrow else 'wide':6} frame {shot.frame.number:2}: {count} beads, "
            f"Jaccard {result.jaccard:.3f}, precision {precision:.3f}, completeness said {found.completeness:.2f}",
            flush=True,
        )


def ramps() -> None:
    for narrow, most in ((False, 3000), (True, 4000)):
        follow([min(round(1600 * 1.04**number), most) for number in range(28 if narrow else 20)], narrow)


def constants() -> None:
    shots = {"4000 in view": shoot(PUBLISHED, SHAPE, 4000), "2000 all around": shoot(PUBLISHED, SHAPE, 2000, real=True)}
    changes = {
        "RATE": (0.3, 0.8),
        "OPTIMISM": (1, 3, 14),
        "ONSAGER": (0, 1, 1.25),
        "OUTSIDE_RATE": (1,),
        "LEAST_TRUST": (1,),
    }
    for name, value in [("RATE", message_passing.RATE), *((key, it) for key in changes for it in changes[key])]:
        with patch.object(message_passing, name, value):
            scores = {
                sample: round(shot.score(Localiser(PUBLISHED, [shot.frame])(shot.frame)).jaccard, 3)
                for sample, shot in shots.items()
            }
        print(f"{name} = {value}: {scores}", flush=True)


if __name__ == "__main__":
    (constants if sys.argv[1:] == ["constants"] else ramps)()
