"""Simulated samples with known answers, for the benchmarks and the tests."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.rig import POSITION, PUBLISHED_RIG, Detections, Frame, Rig, vectors
from holoflow.simulation import Score, match, score
from holoflow.training import samples
from holoflow.training.samples import Conditions, SimulatedHologram

PUBLISHED = PUBLISHED_RIG.varied(frame_rate_hz=None, simulation=None)


def shoot(rig: Rig, shape: tuple[int, int], beads: int, seed: int = 0, real: bool = False) -> SimulatedHologram:
    """`beads` in view and no noise, as published; or, if `real`, beads all around the view too, and camera noise."""
    return samples.shoot(rig, shape, Conditions(beads, surround=real, noise=real), seed)


@dataclass(frozen=True)
class Followed:
    detections: list[Detections]
    score: Score
    link_recall: float
    link_precision: float
    whole_tracks: float  # of the beads seen five times or more, those that keep one number for 80% of the time


def follow(localiser: Callable[[Frame], Detections], frames: list[Frame], camera: SimulatedCamera) -> Followed:
    """Localise a simulated camera's frames, and score the particles and their links."""
    detections, total, present, bead_of_track = [localiser(frame) for frame in frames], Score(), [], []
    for found, (beads, truth_um) in zip(detections, camera.truth(), strict=False):
        total += score(vectors(found.particles, POSITION), truth_um)
        mine, true = match(vectors(found.particles, POSITION), truth_um)
        tracks = found.particles["particle"]
        bead_of_track.append(dict.fromkeys(tracks, -1) | dict(zip(tracks[mine], beads[true], strict=True)))
        present.append(set(beads))
    owed = sum(len(before & after) for before, after in pairwise(present))
    made = sum(len(before.keys() & after.keys()) for before, after in pairwise(bead_of_track))
    right = sum(bead >= 0 for before, after in pairwise(bead_of_track) for _, bead in before.items() & after.items())
    seen = Counter(bead for beads in present for bead in beads)
    numbered = Counter(pair for pairs in bead_of_track for pair in pairs.items())
    whole = {bead for (_, bead), count in numbered.items() if seen[bead] >= 5 and count >= 0.8 * seen[bead]}
    return Followed(detections, total, right / owed, right / made, len(whole) / sum(n >= 5 for n in seen.values()))
