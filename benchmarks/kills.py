"""Kills and freezes each stage of one recording again and again, and checks that every frame is accounted for.

Then it freezes each stage of a new run, and times one Ctrl-C.

python -m benchmarks.kills [TIMES [STAGE...]]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.kills import SMALL_FILES, Faults
from tests.support.live_run import RIG, WITH_A_WINDOW, audit, running

CAMERA = "frame_rate_hz = 5\nregion = [0, 0, 48, 48]"
COMMAND = f"live --rig rig.toml {SMALL_FILES}"


def harm(folder: Path, name: str, times: int) -> None:
    with running(folder, f"{COMMAND} --patience-s 5", WITH_A_WINDOW if name == "monitor" else {}) as live:
        faults = Faults(live, seed=len(name))
        for kind in ["kill", "freeze"] * times:
            faults.inflict(name, kind)
        account, _, _ = faults.finish(folder / "run.h5")
    print(f"{times} kills and {times} freezes of the {name}, each shown within {max(faults.alarms_s):.1f} s: {account}")


def interrupt(folder: Path, name: str) -> None:
    with running(folder, COMMAND, WITH_A_WINDOW if name == "monitor" else {}) as live:
        status = live.until(lambda status: status.localised and set(status.stages.values()) == {"running"})
        live.stages()[name].suspend()
        start_s = time.monotonic()
        live.interrupt()
    ending_s, account = time.monotonic() - start_s, audit(folder / "run.h5", 0)
    assert account.captured >= status.captured
    print(f"With the {name} frozen, Ctrl-C took {ending_s:.1f} s: {account}", flush=True)


if __name__ == "__main__":
    for stage in sys.argv[2:] or ["camera", "recorder", "localiser", "monitor"]:
        with TemporaryDirectory() as first, TemporaryDirectory() as second:
            for scratch in (first, second):
                Path(scratch, "rig.toml").write_text(RIG + CAMERA)
            harm(Path(first), stage, int(sys.argv[1]) if sys.argv[1:] else 20)
            interrupt(Path(second), stage)
