"""The training loop, on a line that is to be fitted."""

import subprocess
import sys
from itertools import islice

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from holoflow.pipeline.batch import open_results_folder
from holoflow.rig import HoloflowError
from holoflow.training.learning.loop import CHECKPOINT, optimise
from holoflow.training.schedule import Schedule
from tests.support.live_run import not_under_wine

TWO_PROCESSES = """
import sys
from pathlib import Path

import torch
from holoflow.training.learning import distributed
from holoflow.training.learning import optimise
from holoflow.training.schedule import Schedule

def loss(network, step, rng):  # each process pulls its own way
    return (network(torch.zeros(1)) - (0.1, 0.5)[distributed.rank()]).square().sum()

network, folder = torch.nn.Linear(1, 1), Path(sys.argv[1])
schedule = Schedule(steps=300, rate=0.05, decay="cosine", validate_every=300)
scores = iter(range(9))
with distributed.process_group("cpu"):
    list(optimise(network, loss, lambda _: next(scores), schedule, folder / f"disk-{distributed.rank()}", "cpu"))
(folder / f"bias-{distributed.rank()}").write_text(repr(network.bias.item()))
"""


def fit_line(folder, validate=None, stop=None, **schedule):
    def loss(network, _, rng):
        x = torch.from_numpy(rng.normal(size=(8, 1))).float()
        return (network(x) - 2 * x).square().mean()

    torch.manual_seed(0)
    network, schedule = torch.nn.Linear(1, 1), Schedule(**{"steps": 200, "rate": 0.05, "validate_every": 10} | schedule)
    run = optimise(network, loss, validate or (lambda it: -abs(it.weight.item() - 2)), schedule, folder, "cpu")
    progress = list(islice(run, stop))
    run.close()
    return network, progress


def curve(folder, name):
    return [event.value for event in EventAccumulator(str(folder)).Reload().Scalars(name)]


def test_a_resumed_run_is_the_same_to_the_bit(tmp_path):
    whole, _ = fit_line(tmp_path / "whole", decay="plateau", patience=2)
    fit_line(tmp_path / "parts", stop=77, decay="plateau", patience=2)
    resumed, progress = fit_line(tmp_path / "parts", decay="plateau", patience=2)
    assert progress[0].step == 70
    assert whole.weight.item() == resumed.weight.item() == pytest.approx(2, abs=0.01)
    torch.testing.assert_close(*(load_file(tmp_path / run / CHECKPOINT) for run in ("whole", "parts")), rtol=0, atol=0)


def test_channels_last_weights_resume_too(tmp_path):
    def train(folder, stop=None):
        torch.manual_seed(0)
        network = torch.nn.Conv2d(2, 3, 2).to(memory_format=torch.channels_last)
        picture, scores = torch.randn(1, 2, 4, 4), iter(range(stop or 100, 200))
        schedule = Schedule(steps=20, rate=0.05, validate_every=10)
        run = optimise(
            network, lambda it, *_: it(picture).square().mean(), lambda _: next(scores), schedule, folder, "cpu"
        )
        list(islice(run, stop))
        run.close()
        return network.weight

    train(tmp_path / "parts", stop=15)
    assert torch.equal(train(tmp_path / "parts"), train(tmp_path / "whole"))


def test_the_best_weights_are_kept_and_a_plateau_lowers_the_rate_and_then_ends_the_run(tmp_path):
    seen = []

    def validate(network):
        seen.append(network.weight.item())
        return -abs(len(seen) - 3)

    schedule = {"decay": "plateau", "patience": 2, "stop_after": 7, "least_rate": 0.0005}
    network, progress = fit_line(tmp_path, validate, **schedule)
    assert (progress[-1].step, progress[-1].best_step) == (90, 20)
    assert network.weight.item() == seen[2]
    assert curve(tmp_path, "rate") == pytest.approx([0.05] * 40 + [0.005] * 20 + [0.0005] * 30)
    assert len(curve(tmp_path, "validation")) == 10


def test_a_damaged_checkpoint_and_a_diverging_run_are_named(tmp_path):
    (tmp_path / CHECKPOINT).write_text("half")
    with pytest.raises(HoloflowError, match="is damaged"):
        fit_line(tmp_path)
    with pytest.raises(HoloflowError, match="diverged"):
        fit_line(tmp_path / "fast", rate=1e30)


@not_under_wine
def test_two_processes_share_their_gradients_and_need_no_shared_disk(tmp_path):
    (tmp_path / "script.py").write_text(TWO_PROCESSES)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, "--nproc-per-node=2", tmp_path / "script.py", tmp_path], check=True)
    first, second = (float((tmp_path / f"bias-{rank}").read_text()) for rank in (0, 1))
    assert first == second == pytest.approx(0.3, abs=0.001)
    assert not (tmp_path / "disk-1").exists()


def test_a_results_folder_opens_again_only_for_the_same_job(tmp_path):
    def refusal(folder, settings):
        with pytest.raises(HoloflowError) as error, open_results_folder(folder, settings):
            pass
        return str(error.value)

    with open_results_folder(tmp_path / "job", {"seed": 1}) as folder:
        (folder / "result").write_text("kept")
        assert "Another holoflow" in refusal(folder, {"seed": 1})
    assert "other settings" in refusal(folder, {"seed": 2})
    assert "holds other files" in refusal(tmp_path, {"seed": 1})
    with open_results_folder(folder, {"seed": 1}):
        assert (folder / "result").read_text() == "kept"
