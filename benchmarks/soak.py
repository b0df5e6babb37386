"""A long run on a small simulated scene, with its window. Memory, open files and delay should stay flat.

python -m benchmarks.soak [MINUTES]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from holoflow.recording import Recording
from tests.support.live_run import RIG, WITH_A_WINDOW, running

SCENE = "frame_rate_hz = 3\n[simulation]\nrows = 64\ncolumns = 64\nparticles = 3\nspeed_um_s = 3"


def main(folder: Path, minutes: float) -> None:
    (folder / "rig.toml").write_text(RIG + SCENE)
    with running(folder, "live --rig rig.toml --camera simulated -o run.h5 --file-gb 0.002", WITH_A_WINDOW) as live:
        live.until(lambda status: status.localised > 10)
        stages, start_s, samples = live.stages(), time.monotonic(), []
        while (minute := (time.monotonic() - start_s) / 60) < minutes:
            status = live.connection.status()
            sample = {"from minute": minute // (minutes / 5) * minutes / 5, "delay, ms": 1000 * (status.delay_s or 0)}
            sample |= {f"{name}, MB": stage.memory_info().rss / 1e6 for name, stage in stages.items()}
            samples.append(sample | {f"{name}, open files": stage.num_fds() for name, stage in stages.items()})
            time.sleep(2)
        print(f"{live.connection.status().restarts} restarts")
        live.interrupt()
    print(pd.DataFrame(samples).groupby("from minute").median().T.round(1).to_string())
    with Recording(folder / "run.h5") as run:
        print(f"{run.account()}, in {len(run.parts)} files; {len(run.detections)} localised")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 20)
