"""A long run on a small simulated scene, with its window, rolling files and a random fault every two minutes or so.

Memory, open files and delay should stay flat. In the first half the faults strike only the camera and the recorder, and
in the second only the localiser and the window, so that each process also gets to live long.

python -m benchmarks.soak [MINUTES]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from holoflow.recording import Recording
from tests.support.kills import Faults
from tests.support.live_run import RIG, WITH_A_WINDOW, Live, running

SCENE = "frame_rate_hz = 2\n[simulation]\nrows = 64\ncolumns = 64\nparticles = 3\nspeed_um_s = 3"
PERIODS = 6


def sample(live: Live) -> dict[str, float]:
    stages = live.stages()
    figures = {"delay, ms": 1000 * (live.connection.status().delay_s or 0)}
    figures |= {f"{name}, MB": stage.memory_info().rss / 1e6 for name, stage in stages.items()}
    return figures | {f"{name}, open files": stage.num_fds() for name, stage in stages.items()}


def main(folder: Path, minutes: float) -> None:
    (folder / "rig.toml").write_text(RIG + SCENE)
    with running(folder, "live --rig rig.toml --camera simulated -o run.h5 --file-gb 0.001", WITH_A_WINDOW) as live:
        live.until(lambda status: status.localised > 10)
        faults, start_s, samples = Faults(live, seed=0), time.monotonic(), []
        while (share := (time.monotonic() - start_s) / 60 / minutes) < 1:
            samples.append({"from minute": int(PERIODS * share) * minutes / PERIODS} | sample(live))
            if faults.random.random() < 1 / 24:
                name = faults.random.choice(["camera", "recorder"] if share < 0.5 else ["localiser", "monitor"])
                faults.inflict(name, harm := faults.random.choice(["kill", "freeze", "crash"]))
                print(f"Minute {share * minutes:.1f}: {harm} of the {name}", flush=True)
            time.sleep(5)
        print(pd.DataFrame(samples).groupby("from minute").median().T.round(1).to_string())
        print(f"{live.connection.status().restarts} restarts in {(time.monotonic() - start_s) / 60:.1f} minutes")
        faults.finish(folder / "run.h5", checks_pixels=False)
    with Recording(folder / "run.h5") as run:
        print(f"{run.account()}, in {len(run.parts)} files; {len(run.detections)} localised")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 60)
