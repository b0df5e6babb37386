"""Records until the disk is full: once down to the floor, and once while another program takes the last of it.

FOLDER must be on a file system of its own, of some tens of MB, since it is filled. On Linux:

unshare -rm sh -c 'mount -t tmpfs -o size=24m none /mnt && python -m benchmarks.full_disk /mnt'
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from holoflow.recording import Recording
from tests.support.live_run import RIG, audit, running


def fill(folder: Path, is_sudden: bool) -> None:
    (folder / "rig.toml").write_text(f"{RIG}frame_rate_hz = 50\nregion = [0, 0, 256, 256]")
    with running(folder, "live --rig rig.toml -o run.h5 --floor-gb 0.002") as live:
        acknowledged = live.store(10)
        with suppress(OSError), (folder / "other").open("wb", buffering=0) as other:
            while is_sudden:
                other.write(bytes(2**24))
        _, errors = live.finish(status=1)
    with Recording(folder / "run.h5") as run:
        state = "closed" if run.parts[-1].is_closed else "left open"
    print(f"{errors.splitlines()[-1]}\n  {audit(folder / 'run.h5', acknowledged)}; the file was {state}")


if __name__ == "__main__":
    if shutil.disk_usage(sys.argv[1]).total > 10**9:
        sys.exit(__doc__)
    for sudden in (False, True):
        with TemporaryDirectory(dir=sys.argv[1]) as scratch:
            fill(Path(scratch), sudden)
