"""`holoflow train --rig`, on a rig unlike any that the shipped weights have seen. It takes under ten minutes.

python -m benchmarks.fine_tuning

The particles are air bubbles six resolutions wide, and the camera's rows flicker.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import tifffile

from holoflow.simulation import Sensor
from tests.support.samples import PUBLISHED

RIG = PUBLISHED.varied(diameter_um=4.5, index=1.0, magnification=10, z_min_um=30, z_max_um=330)
ROW_FLICKER = 0.05

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    empty = Sensor().expose(np.ones(1024) * rng.normal(1, ROW_FLICKER, (16, 1024, 1)), rng)
    with TemporaryDirectory() as folder:
        Path(folder, "rig.toml").write_text(RIG.to_toml())
        tifffile.imwrite(Path(folder, "empty.tif"), empty)
        options = ["--rig", "rig.toml", "--background", "empty.tif", "-o", "mine.safetensors"]
        start = perf_counter()
        subprocess.run([Path(sys.executable).with_name("holoflow"), "train", *options], cwd=folder, check=True)
        print(f"It took {(perf_counter() - start) / 60:.1f} minutes")
