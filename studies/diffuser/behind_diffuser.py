"""The localiser, with a diffuser in front of its camera."""

from functools import cached_property

import numpy as np
import pandas as pd

from ...pipeline.localiser import Localiser
from ...rig import POSITION, Frame, Rig, vectors
from ...simulation import Sensor, Simulator, score
from ...training import Conditions, scatter
from .ground_glass import Diffuser, in_air
from .presets import DiffusedHolograms

BACKGROUND_FRAMES = 16


class DiffusedRig:
    """A rig that sees the same samples through any diffuser. Each frame is localised from scratch."""

    def __init__(self, rig: Rig, holograms: DiffusedHolograms, distance_um: float, device: str = "auto") -> None:
        self._rig, self._holograms, self._distance_um, self._device = rig, holograms, distance_um, device
        self._air = in_air(rig.optics.wavelength_um, rig.camera.pixel_pitch_um)

    def localise(self, diffuser: Diffuser) -> pd.DataFrame:
        """A row for each frame, without and with a background that was taken through the same diffuser."""
        rng, rows = np.random.default_rng(0), []
        empty = self._intensity(diffuser, np.ones((self._holograms.pixels,) * 2, np.complex64))
        given = np.mean([Sensor().expose(empty, rng) for _ in range(BACKGROUND_FRAMES)], axis=0)
        for number, (field, truth_um) in enumerate(self._samples):
            frame = Frame(number, None, Sensor().expose(self._intensity(diffuser, field), rng))
            for kind, background in {"none": None, "given": given}.items():
                found = Localiser(self._rig, [frame], background, device=self._device)(frame)
                result = score(vectors(found.particles, POSITION), truth_um)
                rows.append(
                    {"background": kind, "frame": number}
                    | {name: getattr(result, name) for name in ("hits", "false", "missed", "jaccard")}
                    | {name: getattr(found, name) for name in ("completeness", "explained", "note")}
                )
        return pd.DataFrame(rows)

    def _intensity(self, diffuser: Diffuser, field: np.ndarray) -> np.ndarray:
        return np.square(abs(diffuser.transmit(field, self._air, self._distance_um)))

    @cached_property
    def _samples(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each one's field on the camera, and its beads in view."""
        simulator = Simulator(self._rig, (self._holograms.pixels, self._holograms.pixels))
        conditions, rng = Conditions(self._holograms.beads, surround=True), np.random.default_rng(0)
        samples = (scatter(self._rig, simulator, conditions, rng) for _ in range(self._holograms.frames))
        return [(simulator.field(beads), beads.xyz_um[simulator.in_view(beads.xyz_um)]) for beads in samples]


def pool_frames(frames: pd.DataFrame) -> pd.DataFrame:
    """Return the Jaccard index and the count of frames with a note, for each background and ballistic share."""
    marked = frames.assign(total=frames["hits"] + frames["false"] + frames["missed"], noted=frames["note"].notna())
    pooled = marked.groupby(["background", "ballistic"], as_index=False).agg(
        jaccard=("hits", "sum"), total=("total", "sum"), frames=("noted", "size"), frames_with_note=("noted", "sum")
    )
    return pd.DataFrame(pooled.assign(jaccard=pooled["jaccard"] / pooled["total"]).drop(columns="total"))
