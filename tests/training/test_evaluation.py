"""`holoflow evaluate` and `holoflow study dsn`, on a small corner of the published rig."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from holoflow.cli.app import app
from holoflow.models.networks import load_weights
from holoflow.rig import HoloflowError
from holoflow.training.evaluation.networks import TRAINED, EvaluationCase
from tests.support.samples import PUBLISHED

RIG, SHAPE = PUBLISHED.varied(z_max_um=103), (256, 256)
RECIPE = """
[network]
channels = 8
[data]
beads = [10, 60]
pool = 4
steps_per_scene = 100
validation = 2
[schedule]
steps = 40
rate = 5e-3
"""


@pytest.fixture(autouse=True)
def small(tmp_path, monkeypatch):
    def evaluation_cases(frames, unseen):
        series = [(TRAINED, 10), (TRAINED, 100), ("diameter_um", 0.6)][: 2 + unseen]
        return [EvaluationCase(name, value, frames, RIG, SHAPE) for name, value in series]

    monkeypatch.chdir(tmp_path)
    for name, value in {
        "training.evaluation.evaluation_cases": evaluation_cases,
        "studies.comparison.evaluation_cases": lambda frames, unseen: evaluation_cases(frames, unseen)[:1],
        "training.evaluation.networks.USUAL_BEADS": 30,
        "training.scenes.PUBLISHED_RIG": RIG,
        "training.scenes.PUBLISHED_SHAPE": SHAPE,
        "training.learning.run.CORES": 1,
    }.items():
        monkeypatch.setattr(f"holoflow.{name}", value)


def call(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_any_table_is_scored_against_the_truth():
    Path("truth.csv").write_text("frame,x_um,y_um,z_um\n0,10,10,20\n0,30,30,70\n1,10,10,20\n2,5,5,5\n")
    Path("found.csv").write_text("z_um,y_um,x_um,frame,size\n25,10,10,1,a\n21,11,10,0,b\n77,30,30,0,c\n")
    assert "Jaccard 0.4000: 2 hits, 1 false, 2 missed" in call(
        "evaluate", "found.csv", "--truth", "truth.csv", "-o", "out"
    )
    assert pd.read_csv("out/depth.csv").round(2).to_numpy().tolist() == [[25, 2, 0, 1, 0.67], [75, 0, 1, 1, 0]]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("x,y,z\n1,2,3\n", "no column x_um"),
        ("x_um,y_um,z_um\n1,,3\n", "y_um"),
        ("frame,x_um,y_um,z_um\n7,1,2,3\n", "no frame"),
    ],
)
def test_a_table_that_cannot_be_scored_is_refused(table, cause):
    Path("truth.csv").write_text("x_um,y_um,z_um\n1,2,3\n")
    Path("found.csv").write_text(table)
    with pytest.raises(HoloflowError, match=cause):
        call("evaluate", "found.csv", "--truth", "truth.csv")


@pytest.mark.timeout(400)  # UMAP compiles itself first
def test_the_shipped_network_is_evaluated():
    call("evaluate", "-o", "out", "--frames", "3", "--device", "cpu")
    scores = pd.read_csv("out/scores.csv").set_index(["value", "network", "method"]).sort_index()
    dense = scores.loc[100, "jaccard"]
    assert dense["plain peaks", "one look"] + 0.2 < dense["shipped", "one look"] < dense["shipped", "with the fit"]
    assert dense["shipped", "with the fit"] > 0.95
    assert scores.loc[(0.6, "shipped", "with the fit"), "jaccard"] > 0.95
    assert (scores.loc[100, "hits"] + scores.loc[100, "missed"] == 300).all()
    assert pd.read_csv("out/depth.csv")["z_um"].nunique() == 10

    gate = pd.read_csv("out/gate.csv").set_index(["value", "expert"])["weight"]
    assert gate[10, 1] > gate[100, 1] + 0.5
    assert gate[100, 3] > gate[10, 3] + 0.4

    places = pd.read_csv("out/umap.csv").groupby("beads")
    assert (abs(places.mean().diff().iloc[1]) > places.std().max()).any()
    assert len(list(Path("out").glob("*.png"))) == 5


def test_the_comparison_trains_each_network_once():
    Path("recipe.toml").write_text(RECIPE)
    command = "study", "dsn", "recipe.toml", "-o", "out", "--frames", "1", "--device", "cpu"
    call(*command)
    scores, weights = pd.read_csv("out/scores.csv"), sorted(Path("out/networks").glob("*.safetensors"))
    assert set(scores["network"]) == {path.stem for path in weights} | {"plain peaks"}
    assert (scores.query("method == 'with the fit'")["jaccard"] > 0.85).all()
    assert {path.stem: (it := load_weights(path).design).experts * 100 + it.channels for path in weights} == {
        **dict.fromkeys(["expert-10", "expert-60", "generalist"], 108),
        **dict.fromkeys(["dsn-2", "dsn-from-experts"], 208),
        "dsn-3": 308,
        "generalist-3x": 118,
    }

    written = [path.stat().st_mtime_ns for path in weights]
    Path("out/networks/dsn-2.gate.csv").unlink()
    call(*command)
    assert [path.stat().st_mtime_ns for path in weights] == written
    pd.testing.assert_frame_equal(pd.read_csv("out/scores.csv"), scores)
