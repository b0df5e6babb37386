"""Runs `holoflow analyze` on a recording of 10 million rows, and reports its time and peak memory.

python -m benchmarks.analysis_load [ROWS]
"""

import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from holoflow.recording import write_recording
from holoflow.rig import Detections, Frame, Rig
from tests.support.point_flows import Suspension, as_detections, poiseuille

RIG = """
optics = {wavelength_um = 0.6328, numerical_aperture = 0.4, magnification = 1}
camera = {pixel_pitch_um = 1.77}
sample = {medium_index = 1.33, z_min_um = 0, z_max_um = 500}
"""
BEADS = 2000


def records(rows: int) -> Iterator[Frame | Detections]:
    yield Frame(0, 0.0, np.zeros((100, 100), np.uint8))  # which gives the view its size
    yield from map(as_detections, Suspension(poiseuille(12), BEADS - 100, stuck=100).frames(rows // BEADS))


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    with TemporaryDirectory() as folder:
        path = Path(folder, "run.h5")
        write_recording(path, Rig.from_toml(RIG), records(rows))
        subprocess.run([sys.executable, "-c", "from holoflow.cli import main; main()", "analyze", path], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{rows:,} rows: {used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 1024:.0f} MiB at most")


if __name__ == "__main__":
    main()
