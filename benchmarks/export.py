"""The CPU time of exporting a million rows, beside pandas writing the same table: `python -m benchmarks.export`."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from holoflow.recording import Recording, exports, table, write_csv, write_recording
from holoflow.rig import PARTICLE, PUBLISHED_RIG, Detections, Frame

FRAMES, PARTICLES = 2000, 500


def with_pandas(path: Path, detections: list[Detections]) -> None:
    table(detections).to_csv(path, index=False)


def main() -> None:
    random, rows = np.random.default_rng(0), np.zeros(PARTICLES, PARTICLE)
    for name in PARTICLE.names or ():
        rows[name] = random.uniform(0, 500, PARTICLES)
    records = [Frame(0, 0, np.ones((16, 16))), *(Detections(at, at / 30, rows, 0.9) for at in range(FRAMES))]
    writers: dict[str, Callable[..., None]] = {
        "pandas.csv": with_pandas,
        "found.csv": write_csv,
        "found.parquet": exports.write_parquet,
        "napari.csv": exports.write_napari,
        "tracks.vtk": exports.write_vtk_tracks,
    }
    with TemporaryDirectory() as folder:
        write_recording(path := Path(folder, "run.h5"), PUBLISHED_RIG, records)
        for name, write in writers.items():
            start_s = time.process_time()
            with Recording(path) as run:
                write(path.with_name(name), run.detections)
            print(f"{name:14} {time.process_time() - start_s:5.1f} s")


if __name__ == "__main__":
    main()
