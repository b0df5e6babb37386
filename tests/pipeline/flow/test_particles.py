"""Results for each track, swimmers, and sizes."""

from dataclasses import replace

import numpy as np
import pytest

from holoflow.pipeline.flow.products import FlowAnalysis
from tests.support.channel_flows import VIEW_UM, swimmers
from tests.support.point_flows import RATE_HZ, Sighting, Suspension, as_detections


def analysed(detections, view_um=VIEW_UM, **options):
    analysis = FlowAnalysis(view_um, **options)
    for found in detections:
        analysis.add(found)
    return analysis.report()


@pytest.mark.parametrize("flow", [lambda _: 0, lambda xyz_um: np.outer(60 + 20 * np.sin(xyz_um[:, 2] / 24), [1, 0, 0])])
def test_swimmers_have_their_speed_and_tumble_rate_and_no_diffusion(flow):
    report = analysed(swimmers(120, 25, 0.8, flow=flow))
    assert report.kind == "swimming"
    speed, error = report.summary["swimming_speed_um_s"]
    assert abs(speed - 25) < 3 * error < 1.5
    rate, error = report.summary["tumble_rate_per_s"]
    assert abs(rate - 0.8) < 3 * error < 0.45
    assert np.isnan(report.summary["diffusion_um2_s"].value)
    assert any("on no axis" in note for note in report.notes)
    speeds = report.speeds
    assert (
        speeds["share"][(speeds["most_swimming_speed_um_s"] > 20) & (speeds["least_swimming_speed_um_s"] < 30)].sum()
        > 0.8
    )
    long = report.tracks.query("duration_s > 2")
    assert long["turns"].sum() / long["duration_s"].sum() == pytest.approx(0.6, abs=0.2)


def test_each_track_has_its_length_speed_and_turns_and_a_path_with_no_lag():
    time = np.arange(90) / RATE_HZ
    corner = np.column_stack([10 + 30 * np.minimum(time, 1.5), 10 + 30 * np.maximum(time - 1.5, 0), 50 + 0 * time])
    falling = np.column_stack([100 + 0 * time, 100 + 0 * time, 10 + 5 * time + 10 * time**2])
    rng, error_um = np.random.default_rng(0), np.full((2, 3), 0.01)
    frames = [
        Sighting(n, rng.normal([corner[n], falling[n]], 0.01), error_um, np.array([4, 7])) for n in range(90) if n != 70
    ]
    report = analysed(map(as_detections, frames), smooth=9)
    track = report.tracks.set_index("particle").loc[4]
    found = track[["frames", "duration_s", "length_um", "speed_um_s", "straightness", "turns"]].tolist()
    assert found == pytest.approx([89, 89 / 30, 89, 30, 0.707, 1], rel=0.03)
    path = report.paths.query("particle == 7")
    np.testing.assert_allclose(path["vz_um_s"], 5 + 20 * path["time_s"], atol=0.5)
    assert path["az_um_s2"].median() == pytest.approx(20, abs=0.3)


def sized(diameter_um, index, frames=12):
    for found in map(as_detections, Suspension(beads=len(diameter_um), margin_um=0, faults=0).frames(frames)):
        bead = found.particles["particle"] % len(diameter_um)
        found.particles["diameter_um"], found.particles["refractive_index"] = diameter_um[bead], index[bead]
        found.particles["diameter_error_um"], found.particles["is_sphere"] = 0.01, 1
        yield found


def test_a_mixture_is_counted_by_kind():
    rng, kind = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 100, 50])
    diameter_um, index = (
        rng.normal(np.array([1, 2, 2])[kind], 0.03),
        rng.normal(np.array([1.59, 1.59, 1.43])[kind], 0.01),
    )
    report = analysed(sized(diameter_um, index), [(0, 177), (0, 177), (0, 500)])
    kinds = report.kinds.sort_values("share")
    np.testing.assert_allclose(kinds[["diameter_um", "refractive_index"]], [[2, 1.43], [2, 1.59], [1, 1.59]], atol=0.02)
    np.testing.assert_allclose(kinds["concentration_per_ul"] * 177 * 177 * 500e-9, [50, 100, 150], rtol=0.03)
    assert report.sizes["share"][report.sizes["most_diameter_um"] < 1.5].sum() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_spray_that_is_never_linked_has_one_broad_distribution(seed):
    diameter_um = np.random.default_rng(seed).lognormal(3, 0.5, 600)
    [found] = sized(diameter_um, np.full(600, np.nan), frames=1)
    frames = [replace(found, frame=n, time_s=n, particles=found.particles[n::6]) for n in range(6)]
    report = analysed(frames, [(0, 177), (0, 177), (0, 500)])
    assert len(report.kinds) == 1
    assert report.summary["sauter_diameter_um"].value == pytest.approx(
        np.sum(diameter_um**3) / np.sum(diameter_um**2), rel=0.02
    )
    assert report.summary["concentration_per_ul"].value == pytest.approx(100 / (177 * 177 * 500e-9), rel=0.02)
