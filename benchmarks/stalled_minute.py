"""Records 1024 x 1024 8-bit frames at 100 a second, with the localiser and a subscriber stalled. It writes 6.3 GB.

python -m benchmarks.stalled_minute [SECONDS]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from holoflow.rig.transport import Endpoints, Subscriber
from tests.support.live_run import RIG, audit, running

CAMERA = 'frame_rate_hz = 100\npixel_format = "Mono8"\nregion = [0, 0, 1024, 1024]'


def main(folder: Path, frames: int) -> None:
    (folder / "rig.toml").write_text(RIG + CAMERA)
    with (
        running(folder, f"live --rig rig.toml -o run.h5 --frames {frames} --patience-s 3600") as live,
        Subscriber(Endpoints.find(Path(live.where, "camera"))),
    ):
        stages, backlog_bytes = live.stages(), 0
        stages["localiser"].suspend()
        while (status := live.connection.status()).state != "ended":
            backlog_bytes = max(backlog_bytes, status.backlog_bytes)
            time.sleep(0.1)
        cpu_s = {name: sum(stages[name].cpu_times()[:2]) for name in ("camera", "recorder")}
        stages["localiser"].kill()
        live.finish()
    print(audit(folder / "run.h5", 0))
    print(f"The recorder was {backlog_bytes / 1e6:.0f} MB behind at most, and {status.localised} frames were localised")
    print(", ".join(f"the {name} took {1000 * each / frames:.1f} ms of CPU a frame" for name, each in cpu_s.items()))


if __name__ == "__main__":
    with TemporaryDirectory(dir=".") as scratch:
        main(Path(scratch).absolute(), 100 * int(sys.argv[1] if sys.argv[1:] else 60))
