"""Kills and freezes the processes of a live recording, and checks that every frame is accounted for."""

import random
import signal
import time
from pathlib import Path

from holoflow.recording import Account
from tests.support.live_run import IS_WINDOWS, KILLED, RIG, Live, audit, running

# The files are small, so that faults also land where one is closed and the next is made.
SMALL_FILES = "-o run.h5 --file-gb 0.0002"
HARMS = {
    "kill": lambda process: process.kill(),
    "freeze": lambda process: process.suspend(),
    "crash": lambda process: process.kill() if IS_WINDOWS else process.send_signal(signal.SIGSEGV),
}


def kill_supervisor(folder: Path, seed: int) -> Account:
    """Killing the command itself ends the run, and leaves every acknowledged frame."""
    (folder / "rig.toml").write_text(f"{RIG}frame_rate_hz = 50")
    with running(folder, f"live --rig rig.toml {SMALL_FILES}") as live:
        live.store(1)
        time.sleep(random.Random(seed).uniform(0, 0.5))
        acknowledged = live.store(0)
        live.stages()["supervisor"].kill()
        live.finish(KILLED)
    return audit(folder / "run.h5", acknowledged)


class Faults:
    """Harms the stages of one run at random moments."""

    def __init__(self, live: Live, seed: int) -> None:
        self._live, self.random = live, random.Random(seed)
        self.alarms_s: list[float] = []  # from each freeze to the status that shows it

    def inflict(self, name: str, harm: str) -> None:
        """Harm a stage that is running, and wait until its successor runs and frames are being stored again."""
        live = self._live
        live.until(lambda status: status.stages.get(name) == "running")
        time.sleep(self.random.uniform(0, 0.3))
        victim, start_s = live.stages()[name], time.monotonic()
        HARMS[harm](victim)
        if harm == "freeze":
            live.until(lambda status: status.stages[name] != "running")
            self.alarms_s.append(time.monotonic() - start_s)
        live.until(lambda _: live.stages().get(name, victim) != victim)
        time.sleep(0.2)  # for a status that is of the successor
        live.until(lambda status: status.stages[name] == "running")
        live.store(2)

    def finish(self, path: Path, checks_pixels: bool = True) -> tuple[Account, str, str]:
        """End the run with Ctrl-C. The recording must account for each frame as the run's last status does."""
        live = self._live
        localised = live.connection.status().localised
        acknowledged, status = live.store(0), live.until(lambda status: status.localised > localised)
        output, errors = live.interrupt()
        account = audit(path, acknowledged, checks_pixels)
        assert account.captured >= status.captured, (account, status)
        assert f"{sum(account.lost.values())} lost\n" in output, output
        return account, output, errors
