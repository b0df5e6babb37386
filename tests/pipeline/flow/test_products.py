from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from holoflow.pipeline.flow.products import FlowAnalysis
from holoflow.rig import HoloflowError
from tests.support.point_flows import (
    RATE_HZ,
    Suspension,
    as_detections,
    layered,
    poiseuille,
    shear,
    taylor_green,
    tracked,
    vortex,
    with_lasting_errors,
)

VIEW_UM = [(0, 177), (0, 177), (0, 500)]
DIFFUSION_UM2_S = 0.17**2 / 2 * RATE_HZ


def analysed(detections, view_um=VIEW_UM, **options):
    analysis = FlowAnalysis(view_um, **options)
    for found in detections:
        analysis.add(found)
    return analysis.report()


def report_of(suspension, frames, lost=(), **options):
    """With the true links, which is quick and tests the products alone."""
    return analysed(map(as_detections, suspension.frames(frames, lost)), **options)


def values(report):
    return {name: estimate.value for name, estimate in report.summary.items()}


def test_tracked_poiseuille_flow_between_walls_that_the_rig_does_not_know():
    suspension = Suspension(poiseuille(12, (80, 380), heading_deg=140), walls_um=(80, 380), stuck=40)
    report = analysed(tracked(suspension.frames(40, lost=[11])))
    found = values(report)
    assert report.kind == "parabolic"
    assert found["direction_deg"] == pytest.approx(140, abs=0.1)
    assert found["peak_speed_um_s"] == pytest.approx(360, rel=0.002)
    assert found["flow_rate_um2_s"] == pytest.approx(2 / 3 * 360 * 300, rel=0.002)
    assert found["wall_shear_rate_per_s"] == pytest.approx(4 * 360 / 300, rel=0.003)
    assert (found["near_wall_z_um"], found["far_wall_z_um"]) == pytest.approx((80, 380), abs=0.3)
    assert found["concentration_per_ul"] == pytest.approx(500 / (177 * 177 * 300e-9), rel=0.08)
    assert found["diffusion_um2_s"] == pytest.approx(DIFFUSION_UM2_S, rel=0.06)
    assert found["stuck_beads"] == pytest.approx(40, abs=1)
    assert abs(abs(report.stuck["z_um"] - 230) - 150).max() < 1


def test_depth_errors_do_not_flatten_a_thin_cell():
    suspension = Suspension(poiseuille(4, (0, 8)), 200, walls_um=(0, 8))
    found = values(report_of(suspension, 100, view_um=[(0, 177), (0, 177), (-10, 30)]))
    assert found["peak_speed_um_s"] == pytest.approx(120, rel=0.005)
    assert found["wall_shear_rate_per_s"] == pytest.approx(4 * 120 / 8, rel=0.01)


def test_shear_flow():
    report = report_of(Suspension(shear(12, heading_deg=-60)), 20)
    assert report.kind == "shear"
    names = ("direction_deg", "peak_speed_um_s", "flow_rate_um2_s", "wall_shear_rate_per_s")
    assert [values(report)[name] for name in names] == pytest.approx([-60, 360, 180 * 500, 360 / 500], rel=0.003)


@pytest.mark.parametrize(
    ("speed", "kind", "mean", "slope"),
    [
        (lambda depth: 6 + 0 * depth, "uniform", 6, np.nan),
        (lambda depth: 6 * (1 - (2 * depth - 1) ** 6), "power-law", 6 * 6 / 7, 72),  # shear-thinning
        (lambda depth: 6 * (6 * depth * (1 - depth) - 1), "slip", 0, 36),  # electro-osmosis in a closed cell
        (lambda depth: 6 * np.sin(np.pi * depth**2), "parallel", 6 * 0.50485, 12 * np.pi),
    ],
)
def test_other_profiles_have_their_flow_rate_and_wall_shear_rate(speed, kind, mean, slope):
    report = report_of(Suspension(layered(speed)), 20)
    assert report.kind == kind
    assert values(report)["flow_rate_um2_s"] == pytest.approx(mean * RATE_HZ * 500, abs=700)
    value, error = report.summary["wall_shear_rate_per_s"]
    assert value == pytest.approx(slope * RATE_HZ / 500, abs=min(0.2, 4 * error), nan_ok=True)


def test_a_vortex_has_a_field_but_no_channel_figures():
    report = report_of(Suspension(vortex(6), error_um=(0.01, 0.01)), 60, cells=(12, 10, 1))
    assert report.kind == "mixed"
    assert np.isnan([values(report)[name] for name in ("direction_deg", "peak_speed_um_s", "flow_rate_um2_s")]).all()
    true = vortex(6)(report.field[["x_um", "y_um", "z_um"]].to_numpy(), 0) * RATE_HZ
    assert np.std(report.field[["vx_um_s", "vy_um_s", "vz_um_s"]].to_numpy() - true) < 0.03 * 180
    assert report.field["steps"].sum() == values(report)["steps"]
    assert values(report)["diffusion_um2_s"] == pytest.approx(DIFFUSION_UM2_S, rel=0.06)


@pytest.mark.parametrize("flow", [taylor_green(12), vortex(12)], ids=["Taylor-Green", "Lamb-Oseen"])
def test_diffusion_in_a_fast_vortex_is_right_though_depth_errors_last(flow):
    frames = with_lasting_errors(Suspension(flow, error_um=(0.02, 0.04), seed=1).frames(20), 0.025, 0.5, seed=1)
    value, error = analysed(map(as_detections, frames), cells=(1, 1, 1)).summary["diffusion_um2_s"]
    assert abs(value - DIFFUSION_UM2_S) < min(3 * error, 0.08 * DIFFUSION_UM2_S)
    assert error < 0.08 * DIFFUSION_UM2_S


def test_errors_that_last_are_within_the_error_of_a_diffusion_that_rests_on_depth():
    """The beads stir sideways in ways that no steady field follows, so only the noisy axis is left."""
    swim, scores = np.random.default_rng(0).normal(0, 0.5, (500, 3)) * [1, 1, 0], []
    for seed in range(4):
        frames = Suspension(lambda *_: swim, margin_um=0, error_um=(0.02, 0.04), seed=seed).frames(40)
        report = analysed(map(as_detections, with_lasting_errors(frames, 0.015, 0.5, seed)), cells=(1, 1, 1))
        value, error = report.summary["diffusion_um2_s"]
        scores.append((value - DIFFUSION_UM2_S) / error)
    assert np.isfinite(scores).sum() >= 2
    assert np.nanmax(np.abs(scores)) < 2.5


@pytest.mark.parametrize(
    ("suspension", "lost"),
    [
        (Suspension(stuck=200), ()),
        (Suspension(blurred=True), ()),
        (Suspension(error_um=(0.1, 0.15)), ()),
        (Suspension(), [n for n in range(140) if n % 7 in (2, 4, 5)]),
    ],
)
def test_diffusion_in_a_still_suspension_is_unbiased(suspension, lost):
    report = report_of(suspension, 140, lost)
    assert report.kind == "still"
    assert values(report)["diffusion_um2_s"] == pytest.approx(DIFFUSION_UM2_S, rel=0.03)
    assert values(report)["stuck_beads"] == pytest.approx(suspension.stuck, abs=2)
    assert not any("not straight" in note for note in report.notes)


def test_shear_a_pulsing_pump_and_a_shaking_stage_stay_out_of_the_msd():
    suspension = Suspension(lambda xyz_um, frame: poiseuille(2 + np.sin(frame / 5))(xyz_um, frame))
    shake_um = np.random.default_rng(0).normal(0, 0.3, (100, 3))
    report = analysed(as_detections(s._replace(xyz_um=s.xyz_um + shake_um[s.frame])) for s in suspension.frames(100))
    for axis in "xy":
        true_um2 = 2 * DIFFUSION_UM2_S * report.msd["lag_s"] + 2 * 0.036**2
        assert (abs(report.msd[f"msd_{axis}_um2"] - true_um2) < 4 * report.msd[f"msd_{axis}_error_um2"]).all()


def test_a_roll_is_not_taken_for_shear_and_settling_is_no_sideways_flow():
    def roll(xyz_um, _):
        x, _, z = np.pi * (xyz_um / [177, 1, 500]).T
        return np.column_stack([-np.sin(x) * np.cos(z), 0 * x, np.cos(x) * np.sin(z) * 500 / 177])

    report = report_of(Suspension(roll), 40)
    assert report.kind == "mixed"
    assert values(report)["diffusion_um2_s"] == pytest.approx(DIFFUSION_UM2_S, rel=0.06)
    report = report_of(Suspension(lambda xyz_um, _: 0 * xyz_um + [0, 0, 0.1]), 40)
    assert report.kind == "still"
    assert values(report)["mean_vz_um_s"] == pytest.approx(3, rel=0.06)


def test_swimmers_are_not_passed_off_as_diffusing():
    swim = np.random.default_rng(0).normal(0, 0.3, (500, 3))
    report = report_of(Suspension(lambda *_: swim, margin_um=0), 30)
    assert report.kind == "swimming"
    assert np.isnan(values(report)["diffusion_um2_s"])
    assert any("MSD in x and y and z is not straight" in note for note in report.notes)


def test_standard_errors_match_the_scatter_between_runs():
    true = {
        "peak_speed_um_s": 180,
        "wall_shear_rate_per_s": 4 * 180 / 500,
        "direction_deg": 0,
        "diffusion_um2_s": DIFFUSION_UM2_S,
        "concentration_per_ul": 150 / (177 * 177 * 500e-9),
    }
    reports = [report_of(Suspension(poiseuille(6), 150, seed=seed), 25, cells=(1, 1, 6)) for seed in range(30)]
    for name, value in true.items():
        scores = [(report.summary[name].value - value) / report.summary[name].error for report in reports]
        assert abs(np.mean(scores)) < 0.6, name
        assert 0.65 < np.std(scores) < 1.35, name
    cells = pd.concat(report.field for report in reports).groupby("z_um")
    assert (cells["mean_vx_um_s"].std() / cells["mean_vx_error_um_s"].mean()).mean() == pytest.approx(1, abs=0.2)
    assert 1 / 1.5 < (cells["vx_um_s"].std() / cells["vx_error_um_s"].mean()).mean() < 1.5


def test_the_series_follows_the_pump():
    suspension = Suspension(lambda xyz_um, frame: poiseuille(4 if frame < 29 else 8)(xyz_um, frame))
    series = report_of(suspension, 60, period=0.5).series
    assert series["frames"].tolist() == [15] * 4
    assert series["peak_speed_um_s"].tolist() == pytest.approx([120, 120, 240, 240], rel=0.01)
    assert series["diffusion_um2_s"].tolist() == pytest.approx([DIFFUSION_UM2_S] * 4, rel=0.15)


def test_a_region_counts_only_what_is_in_it():
    report = report_of(Suspension(poiseuille(6), 2000), 12, region_um=[(40, 999), (0, 100), (100, 400)])
    assert values(report)["concentration_per_ul"] == pytest.approx(2000 / (177 * 177 * 500e-9), rel=0.1)
    assert values(report)["peak_speed_um_s"] == pytest.approx(180, rel=0.005)
    assert report.profile["mean_z_um"].between(100, 400).all()


def test_live_reports_change_nothing_and_no_step_is_lost_between_blocks():
    detections = list(map(as_detections, Suspension(beads=20, margin_um=0, faults=0).frames(300)))
    live = FlowAnalysis(VIEW_UM)
    for found in detections:
        live.add(found)
        if found.frame % 100 == 50:
            assert values(live.report())["frames"] == found.frame + 1
    report = analysed(detections)
    pd.testing.assert_frame_equal(live.report().field, report.field)
    beads = np.concatenate([found.particles["particle"] for found in detections])
    assert values(report)["steps"] == len(beads) - len(set(beads))
    assert len(report.series) <= 128
    assert report.series["frames"].sum() == 300


def test_frames_with_no_times_give_speeds_per_frame():
    report = analysed(tracked(Suspension(poiseuille(6)).frames(6), timed=False))
    assert values(report)["peak_speed_um_frame"] == pytest.approx(6, rel=0.01)
    names = [*report.summary, *report.field, *report.profile, *report.msd, *report.series, *report.stuck]
    assert not [name for name in names if name.endswith("_s")]


@pytest.mark.parametrize(("beads", "frames"), [(1, 2), (1, 30), (1, 200), (3, 9), (300, 2)])
@pytest.mark.parametrize("exact", [False, True])
def test_scant_or_noiseless_data_give_a_report_with_no_false_claim(beads, frames, exact):
    suspension = Suspension(layered(lambda depth: 0 * depth + 0.1), beads, margin_um=0, faults=0)
    report = report_of(replace(suspension, step_um=0, error_um=(0, 0)) if exact else suspension, frames)
    assert report.kind in ("unknown", "still", "uniform", "parallel")
    assert np.isnan(values(report)["wall_shear_rate_per_s"])


def test_no_links_is_an_error():
    with pytest.raises(HoloflowError, match="no free particle was tracked"):
        report_of(Suspension(), 1)
