"""The real command, in a scratch folder with no display. `rig.toml` has a simulated scene, and `flir.toml` none."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.live_run import RIG, command, running


@pytest.fixture
def start(tmp_path, small_rig, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rig.toml").write_text(small_rig.to_toml())
    Path("flir.toml").write_text(f"{RIG}frame_rate_hz = 40")
    with ExitStack() as started:
        yield lambda arguments, **environment: started.enter_context(running(tmp_path, arguments, environment))


@pytest.fixture
def holoflow(start, tmp_path):
    def run(arguments, status=0, **environment):
        with command(tmp_path, arguments, environment) as process:
            output, errors = process.communicate()
        assert process.returncode == status, errors
        return output, errors

    return run
