"""A short film in a scratch folder, and `locate` on it in this process, which can be stopped at any frame."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from holoflow.acquisition.files import open_inputs
from holoflow.pipeline import locate
from holoflow.pipeline.batch.locating import Job, locate_to_file
from holoflow.rig import Detections
from holoflow.training.datasets import DataSet, write_data_sets
from holoflow.training.samples import Conditions
from tests.support.long_jobs import Agreement


@pytest.fixture(scope="session")
def original(tmp_path_factory, small_rig):
    folder = tmp_path_factory.mktemp("original") / "film"
    write_data_sets(folder, [DataSet.of(small_rig, Conditions(6, surround=True, noise=True), frames=160, flow=True)])
    return folder


@pytest.fixture(scope="session")
def unbroken(original):
    """What one localiser finds, with no draft and no chunks."""
    return locate(original / "frames", original / "rig.toml", device="cpu")


@pytest.fixture
def film(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("holoflow.pipeline.batch.scheduler.SHORTEST_CHUNK", 32)
    return Path(shutil.copytree(original, "film"))


@pytest.fixture
def run(film):
    def locate_here(output, source="film/frames", rig="film/rig.toml", background=None, workers=None, at={}, **options):  # noqa: B006
        """`at` has what to do when a frame's particles come. Returns what the user was told."""

        def show(record):
            if isinstance(record, Detections) and record.frame in at:
                at[record.frame]()
            return record

        told = []
        with open_inputs(source, rig, background) as inputs:
            job = Job(source=Path(source).absolute(), rig=inputs.rig, device="cpu", **options)
            try:
                locate_to_file(job, inputs, Path(output), workers, show, told.append)
            except KeyboardInterrupt:
                told.append("stopped")
        return told

    return locate_here


@pytest.fixture
def assert_agrees():
    def check(expected, found):
        result = Agreement.of(expected, found if isinstance(found, pd.DataFrame) else pd.read_csv(found))
        assert result.score.jaccard >= 0.995, result
        assert result.links >= 0.99, result
        assert result.velocity < 0.2, result  # about as much as diffusion scatters them
        assert result.lost_velocities <= 2, result  # a seam that lost them would lose six
        assert not list(Path().glob(".*")), "a draft is left"

    return check
