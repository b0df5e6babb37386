"""Networks on simulated samples that they have not seen, alone and with the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from ...optics import CPU, Array, Backend, Scatterers, choose_backend
from ...pipeline.localiser import (
    REPORTED,
    Detect,
    Detector,
    Fit,
    Localiser,
    Operators,
    gather_network_inputs,
    one_blas_thread,
    one_look,
    open_detector,
    suppress_non_maxima,
)
from ...rig import POSITION, PUBLISHED_BEADS, PUBLISHED_RIG, PUBLISHED_SHAPE, Network, Rig, vectors
from ...simulation import Score, score
from ..samples import Conditions, SimulatedHologram, shoot
from ..scenes import HIT_VOXELS, SceneSource
from .scores import by_depth, tally

ONE_LOOK, WITH_FIT = "one look", "with the fit"
PLAIN = "plain peaks"
TRAINED, USUAL_BEADS = "beads", 1000
UNSEEN = {  # as in the paper; a contrast is the bead's index less the medium's
    "unseen beads": (350, 700, 1400, 2800, 4000),
    "diameter_um": (0.3, 0.6, 1.4, 1.8),
    "contrast": (0.01, 0.1, 0.5),
    "diameter_spread": (0.15, 0.26, 0.345),
    "contrast_spread": (0.25, 0.5),
}
LAYERS = 10


@dataclass(frozen=True)
class EvaluationCase:
    """Frames of one sample, which differs from the usual one in `series`. The rig is not told how."""

    series: str
    value: float
    frames: int
    rig: Rig = PUBLISHED_RIG
    shape: tuple[int, int] = PUBLISHED_SHAPE

    @cached_property
    def holograms(self) -> list[SimulatedHologram]:
        """The case's simulated frames, which are the same on every run."""
        if self.series.endswith("beads"):
            conditions = Conditions(round(self.value))
        elif self.series == "contrast":
            conditions = Conditions(USUAL_BEADS, index=self.rig.sample.medium_index + self.value)
        else:
            conditions = replace(Conditions(USUAL_BEADS), **{self.series: self.value})
        return [shoot(self.rig, self.shape, conditions, seed) for seed in range(self.frames)]


def evaluation_cases(frames: int, unseen: bool) -> list[EvaluationCase]:
    """List the published densities, and with `unseen` the conditions that no network was trained on."""
    series = {TRAINED: PUBLISHED_BEADS} | (UNSEEN if unseen else {})
    return [EvaluationCase(name, value, frames) for name, values in series.items() for value in values]


class NoNetwork:
    """No network, so that plain peaks make every proposal."""

    name = note = ""
    informed = False

    def for_frame(self, operators: Operators, flat: Array) -> Detect:
        """Return a detector that proposes nothing."""
        return lambda *_: (Scatterers.none(), np.empty(0))

    def gate(self, operators: Operators, flat: Array, empty: Fit) -> list[float]:
        """Return no shares, since there are no experts."""
        return []


def start_localiser(case: EvaluationCase, weights: Path | None, fit: bool, device: str) -> Localiser:
    """Start a localiser for a case, with these weights or with no network."""
    rig = case.rig.model_copy(update={"network": weights and Network(weights=str(weights))})
    localiser = Localiser(rig, [case.holograms[0].frame], np.ones(case.shape), fit, device)
    if not weights:
        localiser.estimator.use(NoNetwork())
    return localiser


def evaluate(case: EvaluationCase, name: str, weights: Path | None, device: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the counts for each method and depth, and the gate's weights. With no `weights`, score plain peaks."""

    def located(localiser: Localiser) -> list[np.ndarray]:
        return [vectors(localiser(simulated.frame).particles, POSITION) for simulated in case.holograms]

    fitting = start_localiser(case, weights, True, device)
    if weights:
        alone, shares = _one_look(case, fitting.rig, fitting.estimator.detector, choose_backend(device))
    else:
        alone, shares = best_plain_peaks(Operators(fitting.rig, case.shape, CPU), case.holograms), []
    found = {ONE_LOOK: alone, WITH_FIT: located(fitting)}

    sample, keys, tables = case.rig.sample, {"network": name, "series": case.series, "value": case.value}, []
    layer_um = (sample.z_max_um - sample.z_min_um) / LAYERS
    for method, frames in found.items():
        counts = tally(zip(frames, (simulated.truth_um for simulated in case.holograms), strict=True))
        counts["z_um"] = counts["z_um"].clip(sample.z_min_um, sample.z_max_um - layer_um / 2)
        tables.append(by_depth(counts, sample.z_min_um, layer_um).assign(**keys, method=method))
    return pd.concat(tables), pd.DataFrame(keys | {"expert": np.arange(len(shares)) + 1, "weight": shares})


@one_blas_thread
def _one_look(
    case: EvaluationCase, rig: Rig, detector: Detector, backend: Backend
) -> tuple[list[np.ndarray], list[float]]:
    operators, found, shares = Operators(rig, case.shape, backend), [], []
    for simulated in case.holograms:
        flat = backend.upload(simulated.frame.pixels)
        empty = operators.solver.evaluate(operators.hologram(flat))
        found.append(one_look(detector, operators, flat, empty, REPORTED)[0].xyz_um)
        shares.append(detector.gate(operators, flat, empty))
    return found, np.mean(shares, axis=0).tolist()


def best_plain_peaks(operators: Operators, holograms: Sequence[SimulatedHologram]) -> list[np.ndarray]:
    """Return each frame's (n, 3) maxima in µm, above whichever threshold on height or on SNR scores best."""
    (origin_um, voxel_um), heights, ratios = operators.sampling.voxel_frame(), [], []
    for simulated in holograms:
        empty = operators.solver.evaluate(operators.hologram(simulated.frame.pixels))
        inputs = gather_network_inputs(operators.backpropagator, empty)
        xyz_um = origin_um + inputs.maxima[:, ::-1] * voxel_um
        for peaks, merit in ((heights, inputs.height), (ratios, inputs.size * np.sqrt(inputs.information))):
            alone = suppress_non_maxima(operators.sampling, xyz_um, merit, across=1.6, along=1.3)
            peaks.append((xyz_um[alone], merit[alone]))
    choices = product((heights, ratios), np.geomspace(1, 12, 100))
    return max(
        ([xyz_um[merit > bar] for xyz_um, merit in peaks] for peaks, bar in choices),
        key=lambda found: sum(map(score, found, (simulated.truth_um for simulated in holograms)), Score()).jaccard,
    )


@one_blas_thread
def score_on_scenes(weights: Sequence[Path], source: SceneSource, scenes: int = 40) -> list[Score]:
    """Score one pass of each network on the same new scenes. A hit is near enough for the fit to pull it in."""
    detectors, totals = [open_detector(each, CPU) for each in weights], [Score()] * len(weights)
    for scene in (source(np.random.default_rng(seed)) for seed in range(scenes)):
        operators = Operators(scene.rig, scene.flat.shape, CPU)
        empty = operators.solver.evaluate(operators.hologram(scene.flat))
        tolerance_um = tuple(operators.sampling.voxel_frame()[1] * HIT_VOXELS)
        for number, detector in enumerate(detectors):
            found = one_look(detector, operators, scene.flat, empty, REPORTED)[0]
            totals[number] += score(found.xyz_um, scene.truth_um, tolerance_um)
    return totals
