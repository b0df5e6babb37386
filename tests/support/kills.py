"""Kills a process of a live recording, and checks every acknowledged frame."""

import random
import signal
import time
from pathlib import Path

from holoflow.recording import Account
from tests.support.live_run import RIG, WITH_A_WINDOW, audit, is_alive, running, wait_for

RATE_HZ = 50
# The files are small, so that kills also land where one is closed and the next is made.
COMMAND = "live --rig rig.toml -o run.h5 --file-gb 0.0002"


def kill_vital(folder: Path, name: str, seed: int) -> Account:
    """Killing the camera, the recorder or the supervisor ends the run."""
    (folder / "rig.toml").write_text(f"{RIG}frame_rate_hz = {RATE_HZ}")
    with running(folder, COMMAND) as live:
        victim, until_s = live.stages()[name], random.Random(f"{name} {seed}").uniform(0, 0.5)
        live.store(1)
        time.sleep(until_s)
        acknowledged = live.store(0)
        live.stages()
        victim.kill()
        _, errors = live.finish(-signal.SIGKILL if name == "supervisor" else 1)
    assert name == "supervisor" or errors.splitlines()[-1].startswith(f"The {name} was ended by signal 9"), errors
    return audit(folder / "run.h5", acknowledged)


def kill_revived(folder: Path, name: str, kills: int, longest_s: float) -> Account:
    """The localiser and the monitor come back, and the recording goes on."""
    (folder / "rig.toml").write_text(f"{RIG}frame_rate_hz = 20")
    moments, victim = random.Random(name), None
    with running(folder, COMMAND.replace("0.0002", "0.002"), WITH_A_WINDOW if name == "monitor" else {}) as live:
        for _ in range(kills):
            victim = wait_for(lambda last=victim: (stage := live.stages().get(name)) != last and stage)
            time.sleep(moments.uniform(0, longest_s))
            assert is_alive(victim)
            victim.kill()
        before = live.until(lambda status: status.restarts == kills).localised
        live.until(lambda status: status.localised > before + 2 and set(status.stages.values()) == {"running"})
        acknowledged = live.store(1)
        _, errors = live.interrupt()
    assert errors.count(f"The {name} was ended by signal 9") == kills, errors
    return audit(folder / "run.h5", acknowledged)
