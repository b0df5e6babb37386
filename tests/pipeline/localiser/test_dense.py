"""Samples so dense that no bead stands out of the others' light."""

from dataclasses import replace

import numpy as np
import pytest

from holoflow.optics import CPU, Scatterers
from holoflow.pipeline.localiser import Localiser, Operators, bead_model, fit_frame, gather_network_inputs
from holoflow.pipeline.localiser.fit.message_passing import MessagePassing
from holoflow.rig import ERROR, POSITION, Frame, vectors
from holoflow.simulation import Sensor, Simulator, Spheres, match, score
from tests.support.samples import PUBLISHED, shoot

SHAPE = (384, 448)
RIG = PUBLISHED.varied(z_max_um=180)  # a sixth of the published view, and as deep for its width
SIXTH = np.prod(SHAPE) / 1024**2


@pytest.mark.parametrize(("beads", "real"), [(3100, False), (2000, True)])
def test_a_cold_frame_is_solved_with_honest_errors(beads, real):
    shot = shoot(RIG, SHAPE, round(beads * SIXTH), real=real)
    found = Localiser(RIG, [shot.frame])(shot.frame)
    result, xyz_um = shot.score(found), vectors(found.particles, POSITION)
    assert result.jaccard > 0.9
    assert result.false < 0.03 * result.hits
    mine, true = match(xyz_um, shot.truth_um)
    deviations = abs(xyz_um[mine] - shot.truth_um[true]) / vectors(found.particles, ERROR)[mine]
    assert np.median(deviations, axis=0) / 0.675 == pytest.approx(1, abs=0.4)


def test_tracks_hold_a_density_that_no_cold_frame_can():
    rng, simulator = np.random.default_rng(0), Simulator(RIG, SHAPE)
    places_um = rng.uniform([0, 0, 3], [*(np.array(SHAPE[::-1]) * RIG.pixel_um), 180], (round(5000 * SIXTH), 3))
    localiser = None
    for number, count in enumerate(np.linspace(0.6, 1, 6) * len(places_um)):
        places_um += rng.normal(0, 0.1, places_um.shape)
        truth_um = places_um[: round(count)]
        frame = Frame(number, number / 30, Sensor().expose(simulator.intensity(Spheres(truth_um, 1.0, 1.59)), rng))
        localiser = localiser or Localiser(RIG, [frame], np.ones(SHAPE))
        found = localiser(frame)
    assert score(vectors(found.particles, POSITION), truth_um).jaccard > 0.85
    assert not len(Localiser(RIG, [frame], np.ones(SHAPE))(frame).particles)


def test_frames_as_dense_as_a_withheld_one_are_seldom_fitted(monkeypatch):
    shots = [shoot(RIG, SHAPE, round(beads * SIXTH), real=True) for beads in [2600] * 3 + [700]]
    localiser, tried = Localiser(RIG, [shots[-1].frame], np.ones(SHAPE)), []
    monkeypatch.setattr(bead_model, "fit_frame", lambda *given: tried.append(given) or fit_frame(*given))
    found = [localiser(shot.frame) for shot in shots]
    assert len(tried) == 2  # the first, and the thin one
    assert [(len(it.particles), it.completeness, "Dilute" in it.note) for it in found[:3]] == [(0, 0, True)] * 3
    assert shots[-1].score(found[-1]).jaccard > 0.95


def test_the_network_alone_reaches_the_published_figure_at_the_highest_published_density():
    shot = shoot(RIG, SHAPE, round(2000 * SIXTH))
    assert shot.score(Localiser(RIG, [shot.frame], fit=False)(shot.frame)).jaccard > 0.75


def test_a_subtracted_bead_keeps_its_own_focus():
    operators, xyz_um = Operators(RIG, SHAPE, CPU), np.array([[8.3, 30.1, 120.9]])  # the view's edge cuts its cone
    empty = operators.solver.evaluate(operators.hologram(Simulator(RIG, SHAPE).intensity(Spheres(xyz_um, 1.0, 1.59))))
    subtracted = operators.solver.evaluate(empty.hologram, Scatterers.at(xyz_um))
    subtracted = replace(empty, particles=subtracted.particles, residual=subtracted.residual)
    before, after = (gather_network_inputs(operators.backpropagator, fit) for fit in (empty, subtracted))
    before, after = (inputs.blocks(np, inputs.height.argmax(keepdims=True)) for inputs in (before, after))
    assert np.linalg.norm(after - before) < 0.2 * np.linalg.norm(before)


def test_message_passing_on_a_gpu(gpu):
    shot, chances = shoot(RIG, (192, 192), 70), []
    for backend in (CPU, gpu):
        operators = Operators(RIG, (192, 192), backend)
        sweeps = MessagePassing(operators, operators.solver.evaluate(operators.hologram(shot.frame.pixels)))
        sweeps.sweep()
        sweeps.sweep()
        chances.append(np.sort(sweeps.candidates.chance)[-60:])
    np.testing.assert_allclose(*chances, atol=0.01)
