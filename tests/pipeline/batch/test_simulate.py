import json
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.spatial.distance import pdist, squareform
from typer.testing import CliRunner

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.cli.app import app
from holoflow.pipeline import locate
from holoflow.rig import POSITION, Calibration, HoloflowError, Measured, Rig, Simulation
from holoflow.rig.calibration import pack
from holoflow.training import DataSet
from holoflow.training.samples import Conditions, shoot
from tests.support.live_run import IS_WINDOWS, command, wait_for
from tests.support.long_jobs import matched


@pytest.fixture
def simulate(tmp_path, monkeypatch, small_rig):
    monkeypatch.chdir(tmp_path)
    Path("rig.toml").write_text(small_rig.to_toml())
    return lambda words: CliRunner().invoke(app, f"simulate --rig rig.toml {words}", catch_exceptions=False).output


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.*")}


def test_beads_keep_to_their_spreads_and_never_overlap(small_rig):
    shot = shoot(small_rig, (96, 128), Conditions(500, 2, 1.53, diameter_spread=0.2, contrast_spread=0.5), seed=1)
    assert len(shot.truth_um) == 500
    np.testing.assert_allclose([shot.diameter_um.min(), shot.diameter_um.max()], [1.6, 2.4], atol=0.02)
    np.testing.assert_allclose([shot.index.min(), shot.index.max()], [1.43, 1.63], atol=0.005)
    assert (pdist(shot.truth_um) >= squareform(shot.diameter_um[:, None] + shot.diameter_um, checks=False) / 2).all()


def test_each_data_set_is_located_as_it_is(simulate):
    simulate("-o sets --frames 3 --rows 100 --beads 4 --diameter-um 1 --diameter-um 1.4 --diameter-spread 0.05")
    folders = sorted(Path("sets").iterdir())
    assert [each.name for each in folders] == ["beads-4_diameter-1.0_index-1.59", "beads-4_diameter-1.4_index-1.59"]
    for folder in folders:
        truth = pd.read_csv(folder / "truth.csv")
        assert list(truth) == ["frame", "particle", *POSITION, "diameter_um", "index"]
        assert truth["particle"].is_unique
        diameter_um = json.loads((folder / "dataset.json").read_text())["diameter_um"]
        np.testing.assert_allclose(truth["diameter_um"], diameter_um, rtol=0.05)
        assert tifffile.imread(folder / "frames/frame_000002.tif").shape == (100, 128)
        assert matched(locate(folder / "frames", folder / "rig.toml"), truth)[0].jaccard > 0.85


def test_a_calibrated_rig_keeps_only_what_is_simulated(simulate, small_rig):
    measured = {"pixel_um": Measured(0.36, 0), "depth_scale": Measured(1.2, 0), "dark": pack(np.ones((8, 8)))}
    calibration = Calibration.blank(small_rig, np.zeros((8, 8), np.uint16)).model_copy(update=measured)
    Path("rig.toml").write_text(small_rig.model_copy(update={"calibration": calibration}).to_toml())
    simulate("-o set --frames 2 --no-noise --no-surround")
    assert Rig.load("set/rig.toml").pixel_um == 0.36
    result = matched(locate("set/frames", "set/rig.toml"), pd.read_csv("set/truth.csv"))[0]
    assert (result.hits, result.false) == (12, 0)
    assert result.z_rms_um < 0.5


def test_a_flow_holds_the_beads_of_the_simulated_camera(original, small_rig):
    truth = pd.read_csv(original / "truth.csv")
    for frame, (beads, xyz_um) in enumerate(islice(SimulatedCamera(small_rig).truth(), 20)):
        np.testing.assert_array_equal(truth["particle"][truth["frame"] == frame], beads)
        np.testing.assert_allclose(truth[truth["frame"] == frame][list(POSITION)], xyz_um)


def test_the_seed_decides_the_data_whatever_the_workers_and_stops(simulate):
    options = "--frames 120 --diameter-spread 0.1 --seed 5"
    with command(Path.cwd(), f"simulate --rig rig.toml {options} -o stopped --workers 2") as process:
        wait_for(lambda: len(list(Path().glob(".stopped.unfinished/*/frames/*"))) > 10)
        process.terminate()  # a test run in the background would pass on its deafness to Ctrl-C
        errors = process.communicate()[1]
    assert IS_WINDOWS or errors.startswith("Stopped. The same command resumes.\n")  # there, terminating kills
    assert "Resuming" in simulate(f"{options} -o stopped")
    simulate(f"{options} -o whole")
    assert contents("stopped") == contents("whole")
    simulate("--frames 1 --diameter-spread 0.1 --seed 6 -o other")
    assert contents("other")[first := Path("frames/frame_000000.tif")] != contents("whole")[first]
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o rig.toml", "rig.toml exists"),
        ("-o set --rows 10000", "simulation.rows = 10000"),
        ("-o set --rows 0", "simulation.rows = 0"),
        ("-o set --seed -1", "simulation.seed = -1"),
        ("-o set --beads -1", "0 or more"),
        ("-o set --diameter-um 1000", "not nanometres"),
        ("-o set --diameter-um nan", "finite"),
        ("-o set --index 1.33", "scatters no light"),
        ("-o set --diameter-spread 10", "a fraction"),
        ("-o set --beads 2 --beads 2000 --diameter-um 5", "would fill"),
        ("-o set --flow --no-surround", "must surround"),
        ("-o set --rig deep.toml", "in micrometres"),
    ],
)
def test_an_impossible_data_set_is_refused_and_leaves_nothing(simulate, small_rig, options, cause):
    Path("deep.toml").write_text(small_rig.varied(z_max_um=50_000).to_toml())
    with pytest.raises(HoloflowError, match=cause):
        simulate(options)
    assert sorted(map(str, Path().iterdir())) == ["deep.toml", "rig.toml"]


@pytest.mark.parametrize("options", ["", "--no-surround", "--flow"])
def test_under_a_point_source_the_truth_is_in_sample_coordinates(simulate, small_rig, options):
    Path("point.toml").write_text(small_rig.varied(source_distance_um=150.0).to_toml())
    simulate(f"--rig point.toml --frames 2 --beads 4 --rows 192 --columns 192 {options} -o set")
    result = matched(locate("set/frames", "set/rig.toml"), pd.read_csv("set/truth.csv"))[0]
    assert result.hits >= 4
    assert result.jaccard > 0.7


@pytest.mark.parametrize(("surround", "flow"), [(True, False), (False, False), (True, True)])
def test_under_a_point_source_the_beads_fill_the_narrowing_view_evenly(small_rig, surround, flow):
    source_um, sample = 1.5 * small_rig.sample.z_max_um, small_rig.sample
    conditions = Conditions(4000, diameter_um=0.05, surround=surround)
    truth = next(DataSet.of(small_rig.varied(source_distance_um=source_um), conditions, 1, flow).truth())
    assert len(truth) == pytest.approx(4000, rel=0.06)
    half_volume_um = source_um - np.cbrt(np.mean((source_um - np.array([sample.z_min_um, sample.z_max_um])) ** 3))
    assert (truth["z_um"] < half_volume_um).mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("options", ["", "--flow"])
def test_the_rig_files_mixture_is_simulated(simulate, small_rig, options):
    rod = {"diameter_um": 0.8, "index": 1.39, "aspect_ratio": 4}
    soot, bubble = {"diameter_um": 2, "index": 1.8, "absorption_index": 0.7}, {"diameter_um": 3, "index": 1}
    mixture = Simulation(rows=128, columns=128, particles=20, kinds=[rod, soot, bubble], source_spread_rad=0.005)
    Path("mixed.toml").write_text(small_rig.model_copy(update={"simulation": mixture}).to_toml())
    simulate(f"--rig mixed.toml --frames 2 {options} -o set")
    truth = pd.read_csv("set/truth.csv")
    kinds = truth[["diameter_um", "length_um", "index", "absorption_index"]].drop_duplicates()
    assert sorted(kinds.to_numpy().tolist()) == [[0.8, 3.2, 1.39, 0], [2, 2, 1.8, 0.7], [3, 3, 1, 0]]
    assert (truth["direction_deg"].notna() == (truth["diameter_um"] == 0.8)).all()
