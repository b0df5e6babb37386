import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from holoflow.pipeline.flow import Tracker
from holoflow.pipeline.flow.assignment import Pairs, assign
from holoflow.pipeline.flow.neighbours import nearest_within
from holoflow.rig import HoloflowError
from tests.support.point_flows import Suspension, layered, poiseuille, score, shear, vortex

ERROR_UM = np.array([0.03, 0.03, 0.3])
NOTHING = np.empty((0, 3))


def link(frames, tracker=None):
    tracker = tracker or Tracker()
    return [tracker.update(seen.frame / 30, seen.xyz_um, seen.error_um)[0] for seen in frames]


def faults(frames, tracks):
    links = score(frames, tracks)
    return (links.missed + links.wrong) / links.owed


def pump(speed):
    return lambda xyz_um, frame: poiseuille(speed(frame))(xyz_um, frame)


SUSPENSIONS = {
    "still": Suspension(),
    "poiseuille": Suspension(poiseuille(12)),
    "poiseuille, a spacing a frame": Suspension(poiseuille(31, heading_deg=110)),
    "shear, a spacing a frame": Suspension(shear(31)),
    "vortex": Suspension(vortex(18)),
    "dense": Suspension(poiseuille(15), beads=4000),
    "thin cell": Suspension(poiseuille(8, (0, 10)), beads=300, walls_um=(0, 10)),
    "plug flow past stuck beads": Suspension(layered(lambda depth: 0 * depth + 20), beads=150, stuck=350),
    "pulsing": Suspension(pump(lambda frame: 8 + 4 * np.sin(frame / 4))),
    "violent diffusion": Suspension(poiseuille(5), step_um=1.2),
}


@pytest.mark.parametrize("name", SUSPENSIONS)
def test_links_from_the_first_pair_of_frames_and_across_a_lost_one(name):
    frames = list(SUSPENSIONS[name].frames(14, lost=[8]))
    tracks = link(frames)
    assert faults(frames[:2], tracks[:2]) < 0.02
    assert faults(frames, tracks) < 0.01


@pytest.mark.parametrize("beads", [1, 2, 3, 10])
@pytest.mark.parametrize("seed", range(3))
def test_links_a_few_slow_particles(beads, seed):
    frames = list(Suspension(poiseuille(2), beads, margin_um=0, faults=0, seed=seed).frames(12))
    assert faults(frames, link(frames)) == 0


@pytest.mark.parametrize("factor", [0.5, 2, np.nan])
def test_copes_with_errors_that_are_misstated_or_missing(factor):
    frames = [seen._replace(error_um=seen.error_um * factor) for seen in Suspension(poiseuille(12)).frames(10)]
    assert faults(frames, link(frames)) < 0.005


def test_follows_a_pump_that_starts_and_reverses():
    frames = list(Suspension(pump(lambda frame: (0, 14, -14)[int(frame) // 5])).frames(15))
    assert faults(frames, link(frames)) < 0.01


@pytest.mark.parametrize(
    ("beads", "width_um", "depth_um"), [(250, 177, 500), (4000, 177, 500), (500, 177, 2), (100, 20, 100)]
)
def test_unrelated_frames_give_no_links_even_after_related_ones(beads, width_um, depth_um):
    films = [Suspension(poiseuille(3), beads, width_um, (0, depth_um), seed=seed) for seed in range(5)]
    frames = [*films[0].frames(1), *films[1].frames(4), *(next(film.frames(1)) for film in films[2:])]
    tracks = link([seen._replace(frame=number) for number, seen in enumerate(frames)])
    shared = [len(np.intersect1d(np.concatenate(tracks[:n]), tracks[n])) for n in range(1, len(tracks))]
    assert [count > 0 for count in shared] == [False, True, True, True, False, False, False]


def test_bridges_empty_frames_a_stray_frame_and_short_misses():
    frames = list(Suspension(poiseuille(3), faults=0).frames(14))
    frames[4] = frames[5] = frames[4]._replace(xyz_um=NOTHING, error_um=NOTHING, bead=np.empty(0, int))
    frames[5] = frames[5]._replace(frame=5)
    frames[7] = next(Suspension(seed=1).frames(1))._replace(frame=7)
    for number in (10, 11, 12):
        frames[number] = frames[number]._make(
            [number, *(each[frames[number].bead % 5 > 0] for each in frames[number][1:])]
        )
    tracks = link(frames)
    assert faults([frames[3], frames[13]], [tracks[3], tracks[13]]) < 0.01


@pytest.mark.parametrize("flow", [poiseuille(12), shear(12)])
def test_predictions_are_near_the_brownian_floor_and_know_it(flow):
    tracker, age, rows = Tracker(), {}, []
    for seen in Suspension(flow, faults=0).frames(24):
        prediction = tracker.predict(seen.frame)
        particle, velocity = tracker.update(seen.frame, seen.xyz_um, seen.error_um)
        numbers, mine, theirs = np.intersect1d(prediction.particle, particle, return_indices=True)
        assert np.isnan(np.delete(velocity, theirs, axis=0)).all()
        if seen.frame > 8:
            miss_um = prediction.xyz_um[mine] - seen.xyz_um[theirs]
            sigma_um = np.hypot(prediction.sigma_um[mine], seen.error_um[theirs])
            slip = velocity[theirs] - flow(seen.xyz_um[theirs], 0)
            rows.append(np.column_stack([miss_um, miss_um / sigma_um, slip, [number not in age for number in numbers]]))
        age |= dict.fromkeys(numbers)
    rows = np.vstack(rows)
    floor_um = np.sqrt(0.17**2 + 2 * 0.036**2)
    assert rows[:, :2].std(0).max() < 1.1 * floor_um
    assert rows[rows[:, -1] == 1, :2].std(0).max() < 1.25 * floor_um  # on a track's second frame
    assert rows[:, 3:6].std(0) == pytest.approx(1, abs=0.2)
    assert rows[:, 6:9].std(0).max() < 0.12


def test_predicting_changes_nothing():
    frames, asked = list(Suspension(poiseuille(12), 100).frames(8)), Tracker()
    for seen, particle in zip(frames, link(frames), strict=True):
        for time in (seen.frame / 30, 99, -1, seen.frame / 30):
            for array in vars(asked.predict(time)).values():
                array[:] = 0
        assert (link([seen], asked)[0] == particle).all()


def test_velocity_is_unknown_until_there_is_a_link():
    tracker = Tracker()
    assert tracker.predict(0).xyz_um.shape == (0, 3)
    assert np.isnan(tracker.update(0, np.array([[5.0, 5, 5]]), ERROR_UM)[1]).all()
    assert np.isnan(tracker.predict(0.5).velocity).all()
    assert tracker.update(0.5, np.array([[8.0, 5, 5]]), ERROR_UM)[1][0] == pytest.approx([6, 0, 0], abs=0.01)


def test_dead_tracks_retire():
    tracker = Tracker()
    link(list(Suspension(poiseuille(12), 100).frames(60)), tracker)
    assert len(tracker.predict(2).particle) < 150
    for number in range(13):
        tracker.update(2 + number / 30, NOTHING, NOTHING)
    assert not len(tracker.predict(3).particle)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    frames=st.lists(
        st.tuples(
            st.sampled_from([0, 1e-6, 0.03, 1, 1e6, -5, np.nan]),
            st.sampled_from([0, 1, 2, 25, 90, 90]),
            st.sampled_from([0, 0.1, 30]),
            st.sampled_from([0, 0.03, 10]),
        ),
        max_size=10,
    ),
    shape=st.sampled_from([(200, 200, 500), (200, 200, 0), (200, 0, 0), (0, 0, 0)]),
)
def test_any_input_gets_distinct_numbers_and_finite_predictions(seed, frames, shape):
    rng, tracker, time = np.random.default_rng(seed), Tracker(), 0.0
    xyz_um = rng.uniform(0, shape, (90, 3))
    for elapsed, count, step_um, error_um in frames:
        time, xyz_um = np.nan_to_num(time) + elapsed, rng.normal(xyz_um, step_um * np.sign(shape))
        prediction = tracker.predict(time)
        assert np.isfinite([prediction.xyz_um, prediction.sigma_um]).all()
        particle, velocity = tracker.update(time, xyz_um[:count], np.full((count, 3), error_um))
        assert len(set(particle)) == count == len(velocity)


@pytest.mark.parametrize("seed", range(20))
def test_assignment_has_the_most_evidence(seed):
    rng = np.random.default_rng(seed)
    evidence = rng.exponential(3, (5, 5)) * (rng.random((5, 5)) < 0.4)
    chosen = assign(Pairs(*map(np.ascontiguousarray, np.nonzero(evidence)), evidence[evidence > 0]))
    assert len(set(chosen.prediction)) == len(set(chosen.detection)) == len(chosen.evidence)
    best = max(evidence[range(5), order].sum() for order in permutations(range(5)))
    assert chosen.evidence.sum() == pytest.approx(best, abs=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_long_chains_of_rivals_are_assigned_as_scipy_assigns_them(seed):
    rng = np.random.default_rng(seed)
    evidence = rng.uniform(5, 8, (200, 150 + 10 * seed)).round(seed % 3)  # with many ties
    evidence *= rng.random(evidence.shape) < 0.02
    chosen = assign(Pairs(*map(np.ascontiguousarray, np.nonzero(evidence)), evidence[evidence > 0]))
    assert len(set(chosen.prediction)) == len(set(chosen.detection)) == len(chosen.evidence)
    assert chosen.evidence.sum() == pytest.approx(evidence[linear_sum_assignment(evidence, maximize=True)].sum())


@pytest.mark.parametrize("extent", [(100, 100, 300), (100, 100, 0), (0, 0, 300), (1e9, 1, 1)])
@pytest.mark.parametrize("reach", [0.5, 8, 1000])
def test_the_cell_list_finds_what_a_k_d_tree_finds(extent, reach):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, extent, (300, 3))
    places = np.vstack([rng.normal(points, 2), [[-1e30, 0, 0], [0, 1e30, 0]]])
    rows = KDTree(points).query(places, 3, distance_upper_bound=reach)[1]
    assert (nearest_within(points, places, reach, 3) == np.where(rows < len(points), rows, -1)).all()


def test_a_prediction_starts_with_the_last_frames_particles_in_their_order():
    tracker = Tracker()
    for seen in Suspension(poiseuille(12), 100).frames(6):
        particle, _ = tracker.update(seen.frame, seen.xyz_um, seen.error_um, seen.bead % 7 + 1.0, 0.01)
        assert (tracker.predict(seen.frame + 1).particle[: len(particle)] == particle).all()
        assert tracker.diameters(particle[::-1])[0] == pytest.approx(seen.bead[::-1] % 7 + 1)


def test_a_position_that_is_no_number_is_refused():
    with pytest.raises(HoloflowError, match="finite"):
        Tracker().update(0, np.array([[1, np.nan, 3]]), ERROR_UM)


def test_importing_the_tracker_loads_no_heavy_library():
    code = "import sys, holoflow.pipeline.flow; print(*{'pandas', 'matplotlib', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_diameters_tell_apart_beads_that_positions_confuse():
    frames = list(Suspension(beads=300, width_um=40, walls_um=(0, 20), step_um=0.6, faults=0, margin_um=0).frames(20))
    rng, tracker, tracks = np.random.default_rng(0), Tracker(), []
    for seen in frames:
        diameter_um = rng.normal(1 + seen.bead % 10 / 5, 0.03)
        tracks.append(tracker.update(seen.frame / 30, seen.xyz_um, seen.error_um, diameter_um, 0.03)[0])
    assert faults(frames, tracks) < 0.5 * faults(frames, link(frames))


def test_a_diameter_is_refined_over_frames_but_keeps_a_systematic_error():
    rng, tracker = np.random.default_rng(0), Tracker()
    xyz_um, true_um = rng.uniform(0, 500, (200, 3)), rng.uniform(2, 5, 200)
    biased_um = rng.normal(true_um, 0.05)
    for frame in range(40):
        diameter_um = rng.normal(biased_um, np.sqrt(0.1**2 - 0.05**2))
        diameter_um[0], diameter_um[1] = np.nan, np.nan if frame % 2 else diameter_um[1]
        diameter_um[2:4] += 5 * np.array([frame == 0, frame == 30])  # fits that found a wrong minimum
        particle, _ = tracker.update(frame, rng.normal(xyz_um, 0.1), ERROR_UM, diameter_um, 0.1)
    refined_um, error_um = tracker.diameters(particle)
    assert np.isnan([refined_um[0], error_um[0]]).all()
    assert ((error_um[1:] > 0.05) & (error_um[1:] < 0.06)).mean() > 0.97
    assert np.std((refined_um - true_um)[1:] / error_um[1:]) == pytest.approx(1, abs=0.15)
    assert refined_um[1:4] == pytest.approx(true_um[1:4], abs=0.2)
    with pytest.raises(HoloflowError, match="has ended or never began"):
        tracker.diameters(np.array([10**6]))
