"""Channels of known shape, from exact tracks."""

from dataclasses import replace

import numpy as np
import pytest

from holoflow.pipeline.flow.products import Channel, FlowAnalysis
from holoflow.pipeline.flow.products.channel.edges import upper_edge
from holoflow.rig import POSITION, HoloflowError, vectors
from tests.support import channel_flows as flows
from tests.support.channel_flows import CENTRE_UM, DIFFUSION, HALF_UM, PEAK, VIEW_UM, Tracers
from tests.support.point_flows import Suspension, as_detections

CHANNELS = {
    "pipe at 30°": (lambda: replace(flows.pipe(), angle_deg=30), "pipe", "pipe"),
    "tilted elliptical pipe": (lambda: replace(flows.pipe(1.2), angle_deg=-100, tilt_deg=5), "pipe", "pipe"),
    "rolled duct at 30°": (lambda: replace(flows.duct(roll_deg=20), angle_deg=30), "duct", "rectangle"),
    "slip": (lambda: flows.slot(slip=1 / 3), "slip", "slot"),
    "shear-thinning": (lambda: flows.slot(power=3), "power-law", "slot"),
    "triangle": (flows.triangle, "parallel", "other"),
}


def assert_right(report, truth, share=0.03):
    for name, true in truth.items():
        value, error = report.summary[name]
        assert abs(value - true) < 4 * error + 1e-3 * true, name
        assert abs(value - true) < share * true, name


@pytest.mark.parametrize("name", CHANNELS)
def test_the_shape_and_the_flow_of_a_channel(name):
    make, kind, shape = CHANNELS[name]
    tracers = make()
    report = tracers.report()
    assert (report.kind, report.channel) == (kind, shape)
    assert_right(report, tracers.truth, 0.1 if name == "triangle" else 0.03)
    assert_right(report, {"concentration_per_ul": tracers.per_um3 * 1e9, "diffusion_um2_s": DIFFUSION}, 0.2)
    assert report.summary["direction_deg"].value == pytest.approx(tracers.angle_deg, abs=0.2)
    if kind in ("pipe", "duct"):
        assert (
            report.summary["wall_shear_rate_per_s"].error
            < {"pipe": 0.003, "duct": 0.005}[kind] * tracers.truth["wall_shear_rate_per_s"]
        )
    if name == "slip":
        assert_right(report, {"slip_length_um": HALF_UM / 4}, 0.1)
    if name == "shear-thinning":
        assert_right(report, {"power_law_index": 0.5})


def test_a_handful_of_beads_is_enough_for_a_pipe():
    report = replace(flows.pipe(), per_um3=1e-5).report(150)
    assert report.kind == "pipe"
    assert_right(report, flows.pipe().truth)


def test_ghost_tracks_at_wrong_depths_do_not_bend_the_profile():
    analysis = FlowAnalysis(VIEW_UM)
    for found in flows.pipe().frames(30):
        ghosts = found.particles[found.particles["particle"] % 25 == 0]
        ghosts["z_um"], ghosts["particle"] = ghosts["particle"] * 37.7 % 150, ghosts["particle"] + 10**6
        analysis.add(replace(found, particles=np.concatenate([found.particles, ghosts])))
    assert_right(analysis.report(), flows.pipe().truth)


def test_a_table_with_one_depth_has_diffusion_but_no_concentration():
    analysis = FlowAnalysis(VIEW_UM, in_table=True)
    for found in replace(flows.slot(), speed=lambda *_: 0).frames(20):
        found.particles["z_um"] = 5
        analysis.add(found)
    report = analysis.report()
    assert np.isnan(report.summary["concentration_per_ul"].value)
    assert_right(report, {"diffusion_um2_s": DIFFUSION}, 0.1)


def test_the_field_of_a_pipe_has_its_vorticity_and_is_empty_outside():
    report = flows.pipe().report(cells=(3, 12, 12))
    field = report.field
    across, deep = (field[["y_um", "z_um"]].to_numpy() - CENTRE_UM[1:]).T
    radius = np.hypot(across, deep) / HALF_UM
    assert (field["vx_um_s"].notna() == (radius < 1))[abs(radius - 1) > 0.01].all()
    true = {
        "vx_um_s": PEAK * (1 - radius**2),
        "vorticity_y_per_s": -2 * PEAK * deep / HALF_UM**2,
        "vorticity_z_per_s": 2 * PEAK * across / HALF_UM**2,
        "shear_rate_per_s": 2 * PEAK * radius / HALF_UM,
    }
    for name, values in true.items():
        miss, error = (
            field[name] - values,
            field[name.replace("_um_s", "_error_um_s").replace("_per_s", "_error_per_s")],
        )
        assert miss.abs().max() < 0.03 * abs(values[radius < 1]).max(), name
        assert 0.3 < ((miss / error) ** 2).mean() ** 0.5 < 2, name
    section = report.section.dropna()
    true_speed = PEAK * (1 - (section["across_um"] ** 2 + (section["z_um"] - CENTRE_UM[2]) ** 2) / HALF_UM**2)
    assert (section["speed_um_s"] - true_speed).abs().max() < 0.02 * PEAK


def test_flow_past_a_pillar():
    def past(xyz_um, _):
        place = xyz_um[:, 0] - 88.5 + 1j * (xyz_um[:, 1] - 88.5)
        velocity = 3 * np.conj(1 - 25**2 / np.where(abs(place) > 20, place, 20) ** 2)
        return np.column_stack([velocity.real, velocity.imag, 0 * velocity.real])

    analysis, counts = FlowAnalysis([(0, 177), (0, 177), (0, 100)], cells=(16, 16, 1)), []
    for seen in Suspension(past, 300, walls_um=(30, 60), faults=0).frames(50):
        outside = np.hypot(*(seen.xyz_um[:, :2] - 88.5).T) > 25
        counts.append(outside.sum())
        analysis.add(as_detections(seen._make([seen.frame, *(each[outside] for each in seen[1:])])))
    report = analysis.report()
    assert report.kind == "mixed"
    assert_right(report, {"wetted_volume_ul": 30 * (177**2 - np.pi * 25**2) * 1e-9})
    assert_right(report, {"diffusion_um2_s": 0.17**2 / 2 * 30}, 0.15)
    field = report.field.assign(z_um=45)
    is_solid = np.hypot(field["x_um"] - 88.5, field["y_um"] - 88.5) < 22
    miss = field[["vx_um_s", "vy_um_s"]] - 30 * past(field[list(POSITION)].to_numpy(), 0)[:, :2]
    assert miss[is_solid].isna().all(axis=None)
    assert miss.std().max() < 0.05 * 90


def test_a_still_sample_in_a_capillary_at_an_angle_has_its_volume():
    report = replace(flows.pipe(), speed=lambda *_: 0, angle_deg=25, per_um3=6e-4).report(12)
    assert (report.kind, report.channel) == ("still", "pipe")
    assert_right(report, {"wetted_volume_ul": np.pi * HALF_UM**2 * 160 / np.cos(np.radians(25)) * 1e-9}, 0.05)


def test_a_declared_channel_is_used_and_doubted_where_the_particles_contradict_it():
    still = replace(flows.pipe(), speed=lambda *_: 0, per_um3=3e-5)
    report = still.report(10, channel=Channel("pipe", 2 * HALF_UM))
    assert report.channel == "pipe"
    assert_right(report, {"section_area_um2": np.pi * HALF_UM**2})
    assert any(
        "outside the declared channel" in note for note in flows.pipe().report(10, channel=Channel("pipe", 50)).notes
    )
    for wrong in (("tube",), ("pipe", -1), ("slot", 10, 10)):
        with pytest.raises(HoloflowError, match=r"slot|positive"):
            Channel(*wrong)


def test_a_pulsing_flow_has_its_mean_its_frequency_and_a_profile_for_each_period():
    tracers = flows.womersley()
    report = tracers.report(66, period=1 / 30)  # 4.6 cycles
    assert_right(report, tracers.truth, 0.01)
    series = report.series[1:]
    true = (
        tracers.truth["wall_shear_rate_per_s"]
        + flows.womersley_swing(1e-3 - HALF_UM, series["time_s"].to_numpy()) / 1e-3
    )
    assert true.min() < 0
    assert np.std(series["wall_shear_rate_per_s"] - true) < 0.05 * np.ptp(true)
    rates = report.phase.set_index("phase_deg")["flow_rate_um2_s"]
    assert (rates.idxmax(), rates.idxmin()) == (0, 180)


def test_an_oscillation_with_no_mean_is_a_flow():
    report = Tracers(
        lambda _, *at: flows.womersley_swing(*at), flows.between_plates, per_um3=1e-4, angle_deg=40
    ).report(60)
    assert report.kind == "oscillating"
    assert_right(report, {"frequency_hz": 2.1, "direction_deg": 40, "diffusion_um2_s": DIFFUSION}, 0.1)
    amplitude = flows.womersley_swing(np.linspace(0, HALF_UM, 50), np.linspace(0, 1, 200)[:, None]).max()
    assert report.phase["peak_speed_um_s"].abs().max() == pytest.approx(amplitude, rel=0.04)


def test_slow_beads_in_a_viscous_fluid_are_not_stuck():
    report = replace(flows.slot(), speed=lambda *_: 0, diffusion=0.002).report(120)
    assert report.summary["stuck_beads"].value == 0
    assert_right(report, {"diffusion_um2_s": 0.002}, 0.15)


def test_a_table_of_a_turned_pipe_gives_the_volume_that_it_shows():
    analysis = FlowAnalysis([(-200, 200), (-200, 300), (0, 150)], in_table=True)
    for found in flows.pipe().frames(40):
        place = vectors(found.particles, POSITION[:2]) @ [1, 1j] * np.exp(1j * np.radians(30))
        found.particles["x_um"], found.particles["y_um"] = place.real, place.imag
        analysis.add(found)
    assert analysis.report().summary["wetted_volume_ul"].value == pytest.approx(np.pi * HALF_UM**2 * 160e-9, rel=0.02)


@pytest.mark.parametrize("noise_um", [0.05, 0.2, 0.6])
@pytest.mark.parametrize("step_um", [0.03, 0.17, 0.5])
def test_the_error_of_a_wall_that_the_particles_show_is_the_true_one(noise_um, step_um):
    rng, scores = np.random.default_rng(1), []
    for tracks, rows in [(300, 60), (900, 20)] * 20:
        walks_um = rng.uniform(0, 40, (tracks, 1)) + rng.normal(0, step_um, (tracks, rows)).cumsum(1)
        seen_um = rng.normal(40 - abs(40 - abs(walks_um)), noise_um)
        edge = upper_edge(seen_um.ravel(), np.repeat(np.arange(tracks), rows), noise_um)
        scores.append((edge.value - 40) / edge.error)
    assert 0.6 < np.mean(np.abs(scores)) / np.sqrt(2 / np.pi) < 1.5  # a chance gap has too long a tail for an rms


def test_a_sample_of_a_long_run_gives_what_the_whole_gives(monkeypatch):
    whole = flows.pipe().report(60)
    monkeypatch.setattr("holoflow.pipeline.flow.products.analysis.BLOCK_ROWS", 2500)
    monkeypatch.setattr("holoflow.pipeline.flow.products.blocks.SAMPLE_ROWS", 5000)
    sampled = flows.pipe().report(60)
    assert_right(sampled, flows.pipe().truth)
    for name in ("steps", "particles"):
        assert sampled.summary[name] == pytest.approx(whole.summary[name], nan_ok=True)
    for name in ("particle", "frames", "duration_s", "displacement_um"):
        np.testing.assert_allclose(sampled.tracks[name], whole.tracks[name], atol=1e-6)
    assert len(flows.pipe().report(10, most_tracks=50).tracks) == pytest.approx(50, abs=1)


def test_the_view_is_the_volume_where_no_edge_stands_out():
    report = Tracers(lambda *_: 0, lambda across, _: across > -np.inf, per_um3=2e-6).report(10)
    assert report.summary["wetted_volume_ul"].value == pytest.approx(np.ptp(VIEW_UM, axis=1).prod() * 1e-9)
