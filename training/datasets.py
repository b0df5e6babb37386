"""Simulated data sets as folders: the frames, their truth, and the rig file that `locate` needs for them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import tifffile
from threadpoolctl import threadpool_limits

from ..acquisition.simulated import FRAME_RATE_HZ, SimulatedCamera
from ..pipeline.batch import Workers, open_job_folder, spread
from ..pipeline.localiser import check_size, filled_in
from ..recording import require_new
from ..rig import POSITION, Calibration, HoloflowError, Rig, Simulation
from ..rig.calibration import PUPIL_MODES
from ..simulation import Sensor, Simulator, Spheres
from .samples import Conditions, scatter, with_spreads

FORMAT, VERSION = "holoflow data set", 1
BEADS, NOISE = 1, 2  # each frame has a random stream for each, so that frames can be made in any order


@dataclass(frozen=True)
class DataSet:
    """A simulated film: its rig, what is in its cell, and how many frames it has."""

    rig: Rig  # as it is simulated, and written
    simulation: Simulation
    conditions: Conditions
    frames: int
    flow: bool  # one suspension in the rig's flow, in place of new beads for each frame

    @classmethod
    def of(cls, rig: Rig, conditions: Conditions, frames: int, flow: bool = False, **simulation: int | None) -> Self:
        """Check and complete a data set. `simulation` replaces the rig's simulated rows, columns and seed."""
        if flow and not conditions.surround:
            raise HoloflowError("A flow carries beads into and out of the view, so they must surround it")
        given = {key: value for key, value in simulation.items() if value is not None}
        scene = conditions.simulation(rig).model_copy(update=given)
        rig, rate_hz = filled_in(rig), (rig.camera.frame_rate_hz or FRAME_RATE_HZ) if flow else None
        camera = rig.camera.model_copy(update={"frame_rate_hz": rate_hz})
        particle = rig.particle if scene.kinds else conditions.particle(rig)
        changes = {"particle": particle, "camera": camera, "simulation": scene}
        changed = rig.model_copy(update=changes | {"calibration": _simulated_part(rig, scene, conditions)})
        rig = Rig.from_tables(changed.model_dump(), origin="Cannot simulate that")  # which checks every value
        check_size(rig, (scene.rows, scene.columns))
        scatter(rig, _simulator(rig.to_toml()), conditions, np.random.default_rng(0))  # refuses beads that cannot fit
        return cls(rig, scene, conditions, frames, flow)

    @property
    def name(self) -> str:
        """The name of its folder among several data sets."""
        particle = self.conditions.particle(self.rig)
        kind = "mixture" if self.simulation.kinds else f"diameter-{particle.diameter_um}_index-{particle.index}"
        return f"beads-{self.conditions.beads}_{kind}"

    @cached_property
    def rig_toml(self) -> str:
        """The text of its `rig.toml`."""
        return self.rig.to_toml()

    def to_json(self) -> str:
        """Return the text of its `dataset.json`."""
        bead = {} if self.simulation.kinds else self.conditions.particle(self.rig).model_dump()
        conditions = asdict(self.conditions) | bead
        choices = {"frames": self.frames, "seed": self.simulation.seed, "flow": self.flow}
        return json.dumps({"format": FORMAT, "version": VERSION, **choices, **conditions}, indent=2) + "\n"

    def scenes(self) -> Iterator[Spheres]:
        """Yield all the particles of the simulated cell, for each frame."""
        return islice(self._flowing() if self.flow else self._scattered(), self.frames)

    def truth(self) -> Iterator[pd.DataFrame]:
        """Yield each frame's beads in view. In a flow a bead keeps its number; otherwise none is seen twice."""
        first = 0
        for number, beads in enumerate(self.scenes()):
            columns = {"frame": number, "particle": first + np.arange(len(beads.xyz_um))}
            columns |= dict(zip(POSITION, beads.xyz_um.T, strict=True))
            table = pd.DataFrame(columns | {"diameter_um": beads.diameter_um, "index": beads.index})
            if self.simulation.kinds:
                table["absorption_index"], table["length_um"] = beads.absorption_index, beads.length_um
                table["direction_deg"] = np.where(np.greater(beads.aspect_ratio, 1), beads.direction_deg, np.nan)
            yield table.loc[_simulator(self.rig_toml).in_view(beads.xyz_um)]
            first += 0 if self.flow else len(table)

    def request(self, number: int, beads: Spheres) -> bytes:
        """Return what `expose` needs for this frame."""
        noise_seed = json.dumps([self.simulation.seed, number, NOISE] if self.conditions.noise else None)
        arrays = {name: array for name, array in vars(beads).items() if array is not None}
        np.savez(content := BytesIO(), rig=self.rig_toml, noise_seed=noise_seed, **arrays)
        return content.getvalue()

    def _scattered(self) -> Iterator[Spheres]:
        for number in count():
            rng = np.random.default_rng([self.simulation.seed, number, BEADS])
            yield scatter(self.rig, _simulator(self.rig_toml), self.conditions, rng)

    def _flowing(self) -> Iterator[Spheres]:
        camera, streams = SimulatedCamera(self.rig), np.random.default_rng(self.simulation.seed).spawn(2)
        beads = with_spreads(self.rig, self.conditions, camera.beads(), *streams)
        return (replace(beads, xyz_um=now.xyz_um, smear_um=now.smear_um) for now in camera.scenes())


def write_data_sets(
    output: Path,
    data_sets: Sequence[DataSet],
    workers: Workers | None = None,
    show: Callable[[int], None] = lambda _: None,
    tell: Callable[[str], None] = lambda _: None,
) -> None:
    """Fill the new folder `output` with one data set, or a folder for each of several. `show` gets the frames done."""
    folders = {Path(each.name if len(data_sets) > 1 else ""): each for each in data_sets}
    with open_job_folder(output, json.dumps([[each.rig_toml, each.to_json()] for each in data_sets])) as job_folder:
        done = sum(1 for _ in job_folder.kept.rglob("*.tif"))
        if line := job_folder.news(done, sum(each.frames for each in data_sets)):
            tell(line)
        requests = (
            (name, data_set.request(number, beads))
            for folder, data_set in folders.items()
            for number, beads in enumerate(data_set.scenes())
            if not (job_folder.kept / (name := folder / "frames" / f"frame_{number:06}.tif")).exists()
        )
        for made, (name, picture) in enumerate(spread(workers, expose, requests), 1):
            job_folder.keep(name, picture)
            show(done + made)
        for folder, data_set in folders.items():
            _describe(job_folder.kept / folder, data_set)
        require_new(output)
        job_folder.kept.rename(output)


def expose(request: bytes) -> bytes:
    """Simulate one frame and return it as a TIFF file. This is a worker's task."""
    arrays = dict(np.load(BytesIO(request), allow_pickle=False))
    simulator, noise_seed = _simulator(str(arrays.pop("rig"))), json.loads(str(arrays.pop("noise_seed")))
    with threadpool_limits(1, "blas"):  # so that the rounding is the same for any share of the cores
        intensity = simulator.intensity(Spheres(**arrays))
    pixels = Sensor().expose(intensity, np.random.default_rng(noise_seed)) if noise_seed else intensity
    tifffile.imwrite(content := BytesIO(), pixels)
    return content.getvalue()


def _describe(folder: Path, data_set: DataSet) -> None:
    (folder / "rig.toml").write_text(data_set.rig_toml, encoding="utf-8")
    (folder / "dataset.json").write_text(data_set.to_json(), encoding="utf-8")
    with (folder / "truth.csv").open("w", newline="") as file:
        for number, table in enumerate(data_set.truth()):
            table.to_csv(file, header=number == 0, index=False)


@lru_cache(maxsize=1)
def _simulator(rig_toml: str) -> Simulator:
    rig = Rig.from_toml(rig_toml)
    assert rig.simulation
    return Simulator(rig, (rig.simulation.rows, rig.simulation.columns))


def _simulated_part(rig: Rig, scene: Simulation, conditions: Conditions) -> Calibration | None:
    """The frames lack a real camera's background, depth scale and tilt, so `locate` must not correct for those."""
    if not rig.calibration:
        return None
    kept = {name: getattr(rig.calibration, name) for name in ("pixel_um", *PUPIL_MODES)}
    blank = Calibration.blank(rig, np.empty((1, 1), np.uint16 if conditions.noise else np.float32))
    return blank.model_copy(update=kept | {"rows": scene.rows, "columns": scene.columns})
