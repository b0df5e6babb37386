import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from holoflow.pipeline.batch import open_workers, spread
from holoflow.pipeline.batch.local import shares
from holoflow.pipeline.batch.workers import reply
from holoflow.rig import HoloflowError
from tests.support.live_run import command, is_alive, is_at_work, wait_for
from tests.support.long_jobs import FOR_DASK, LOCATE, chunks, local_cluster


def workers_of(process):
    return list(filter(is_at_work, psutil.Process(process.pid).children()))


def test_local_workers_lose_one_then_the_command_and_still_agree(film, unbroken, assert_agrees):
    Path("film/no_dask").mkdir()
    Path("film/no_dask/distributed.py").write_text("raise ImportError")
    environment = {"PYTHONPATH": str(Path("film/no_dask").absolute())}
    with command(Path.cwd(), f"{LOCATE} -o found.csv --workers 2", environment) as process:
        wait_for(lambda: chunks(Path("found.csv")))
        workers = workers_of(process)
        process.kill()
    assert workers
    wait_for(lambda: not any(map(is_alive, workers)))

    with command(Path.cwd(), f"{LOCATE} -o found.csv --workers 2", environment) as process:
        wait_for(lambda: len(workers_of(process)) == 2)
        workers = workers_of(process)
        wait_for(lambda: any("onnxruntime" in each.path for each in workers[0].memory_maps()))  # it has its chunk
        workers[0].kill()
        output, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    assert "Resuming" in output
    assert not any(map(is_alive, workers))
    assert_agrees(unbroken, "found.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="/proc gives a path that differs from one process to the next")
def test_a_dask_cluster_loses_a_worker_and_still_agrees(run, unbroken, assert_agrees, tmp_path_factory):
    with (
        local_cluster(tmp_path_factory.mktemp("cluster"), 2) as (address, processes),
        open_workers(None, address, "cpu", print) as workers,
    ):
        wait_for(lambda: workers.count == 2)
        with pytest.raises(HoloflowError, match=r"must see the input at the same path\. There is no file or folder"):
            run("found.csv", "/proc/self/cwd/film/frames", workers=workers)
        run("found.csv", workers=workers, at={20: processes[0].kill})
        assert workers.count == 1
    assert_agrees(unbroken, "found.csv")


def test_a_scheduler_that_does_not_answer_gets_one_line(film):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with command(Path.cwd(), f"{LOCATE} -o found.csv --scheduler {address}", FOR_DASK) as process:
            assert process.communicate()[1] == f"Cannot use the Dask scheduler at '{address}': it does not answer\n"
    assert process.returncode == 1
    assert list(Path().iterdir()) == [film]


@pytest.mark.parametrize(
    ("count", "address", "cause"), [(2, "tcp://127.0.0.1:1", "not both"), (None, " ", "no address")]
)
def test_unclear_workers_are_refused(count, address, cause):
    with pytest.raises(HoloflowError, match=cause), open_workers(count, address, "cpu", print):
        pass


def test_a_task_that_fails_or_ends_every_worker_gets_one_line():
    with open_workers(1, None, "cpu", print) as workers:
        with pytest.raises(HoloflowError, match="A worker failed: FileNotFoundError"):
            list(spread(workers, os.listdir, [(0, b"absent")]))
        with pytest.raises(HoloflowError, match="has ended 3 workers"):
            list(spread(workers, exec, [(0, b"import os; os._exit(1)")]))


def test_a_worker_of_another_version_refuses():
    assert b"install the same everywhere" in reply("builtins:bytes holoflow 0.0.1", b"")


def test_workers_share_out_the_cores_and_take_turns_at_the_gpus():
    given = shares(3, cores=8, gpus=["2", "5"])
    assert [(each["OMP_NUM_THREADS"], each["CUDA_VISIBLE_DEVICES"]) for each in given] == [
        ("3", "2"),
        ("3", "5"),
        ("2", "2"),
    ]
    script = [sys.executable, "-c", "from holoflow.rig.cores import CORES; print(CORES)"]
    assert subprocess.check_output(script, env=os.environ | shares(4, cores=2, gpus=[])[3], text=True) == "1\n"
