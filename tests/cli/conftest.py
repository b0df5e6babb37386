"""The real command, in a scratch folder with a rig file and no display."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest


@pytest.fixture
def start(tmp_path, small_rig, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rig.toml").write_text(small_rig.to_toml())
    plain = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    with ExitStack() as running:
        # A killed supervisor cannot remove its folder, so give it one that the test removes.
        plain["TMPDIR"] = running.enter_context(tempfile.TemporaryDirectory())

        def start(arguments, **environment):
            command = [Path(sys.executable).with_name("holoflow"), *arguments.split()]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(command, env=plain | environment, text=True, start_new_session=True, **pipes)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        yield start


@pytest.fixture
def holoflow(start):
    def run(arguments, status=0, **environment):
        process = start(arguments, **environment)
        output, errors = process.communicate()
        assert process.returncode == status, errors
        return output, errors

    return run
