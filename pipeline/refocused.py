"""A hologram refocused to chosen depths, in the coordinates of the table of particles."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import psutil
from numpy.typing import ArrayLike
from scipy import ndimage

from ..acquisition.files import FrameSource, Inputs, RigSource, open_inputs
from ..optics import CPU, AngularSpectrum, Sampling
from ..rig import POSITION, HoloflowError, Rig
from .localiser import FlatField, filled_in, smooth_background
from .progress import shown

if TYPE_CHECKING:
    import pandas as pd

Quantity = Literal["scattered", "amplitude", "phase"]
MOST_PLANES = 10_000
PICTURE_WIDTHS = 3  # of the longest particle, across the pictures of `in_focus`
LEAST_PICTURE_PIXELS = 32


class _Grid(NamedTuple):
    corner_um: np.ndarray  # the x and y of its first sample
    pitch_um: float
    shape: tuple[int, ...]


def quantity_of(field: np.ndarray, quantity: Quantity) -> np.ndarray:
    """Return a field's amplitude, its phase in radians, or the amplitude of its scattered part."""
    return np.angle(field) if quantity == "phase" else abs(field - 1 if quantity == "scattered" else field)


class Refocused:
    """The light of one frame at one depth or several. Each plane is computed when it is asked for.

    Attributes:
        frame: The frame's number.
        hologram: The whole flat-fielded frame, which is about 1 where the cell is empty.
        x_um, y_um: The positions of the columns and of the rows.
        z_um: The depth, or a 1D array of them.
    """

    def __init__(
        self, hologram: np.ndarray, rig: Rig, z_um: ArrayLike | None, frame: int, grid: _Grid | None = None
    ) -> None:
        """Every plane is given on `grid`, which by default is that of the pixels at the middle depth."""
        self.hologram, self.rig, self.frame = hologram, rig, frame
        self._sampling = Sampling.of(rig, hologram.shape)
        self.z_um = self._checked(z_um)
        self._grid = grid or self._pixels_at(float(self.z_um.min() + self.z_um.max()) / 2)
        corner_um, self.pitch_um, (rows, columns) = self._grid
        self.x_um = corner_um[0] + self.pitch_um * np.arange(columns)
        self.y_um = corner_um[1] + self.pitch_um * np.arange(rows)

    @classmethod
    def read(
        cls,
        frames: FrameSource,
        rig: RigSource | None,
        background: FrameSource | None,
        z_um: ArrayLike | None,
        frame: int | None,
    ) -> Self:
        """Read and flat-field one frame. The arguments are those of `holoflow.refocus`."""
        with open_inputs(frames, rig, background) as inputs:
            numbers = inputs.film.numbers
            position = 0 if frame is None else int(np.searchsorted(numbers, frame))
            if frame is not None and (position == len(numbers) or numbers[position] != frame):
                raise HoloflowError(f"There is no frame {frame}: those stored run from {numbers[0]} to {numbers[-1]}")
            hologram, used = _flat_fielded(
                inputs, position, has_rig=rig is not None, has_background=background is not None
            )
            return cls(hologram, used, z_um, int(numbers[position]))

    @property
    def extent_um(self) -> tuple[float, float, float, float]:
        """The left, right, bottom and top edges, as Matplotlib's `imshow` takes them."""
        half = self.pitch_um / 2
        return self.x_um[0] - half, self.x_um[-1] + half, self.y_um[-1] + half, self.y_um[0] - half

    @cached_property
    def field(self) -> np.ndarray:
        """The complex field, in which the empty cell is 1: (rows, columns), or (depths, rows, columns)."""
        shape = (self.z_um.size, len(self.y_um), len(self.x_um))
        if (size := 8 * np.prod(shape, dtype=float)) > psutil.virtual_memory().available / 2:
            raise HoloflowError(f"The stack would take {size / 1e9:.3g} GB: give fewer depths, or loop over planes()")
        planes = np.fromiter(self.planes(), np.dtype((np.complex64, shape[1:])), shape[0])
        return planes if self.z_um.ndim else planes[0]

    def planes(self, progress: bool | None = None) -> Iterator[np.ndarray]:
        """Yield the complex (rows, columns) field at each depth in turn, in constant memory."""
        light, depths_um = self._sampling.light, self.z_um.ravel().tolist()
        farthest_um = max(abs(self._apparent_um(z_um)) for z_um in depths_um)
        reach = light.slope(light.band_k) * farthest_um / light.pixel_um + 2  # of the light that a sample gathers
        corners = [self.pixel_of(np.array([self.x_um[at], self.y_um[at], z])) for at in (0, -1) for z in depths_um]
        left, top = (np.min(corners, axis=0) - reach).clip(0, np.array(self.hologram.shape[::-1]) - 1).astype(int)
        right, bottom = (np.max(corners, axis=0) + reach).clip(1).astype(int)
        fringes = self.hologram[top:bottom, left:right] - 1
        spectrum = AngularSpectrum(fringes, light, (light.pixel_um, light.pixel_um), farthest_um)
        for z_um in shown(depths_um, "Refocusing", progress):
            column, row = self.pixel_of(np.array([*self._grid.corner_um, z_um]))
            step = self.pitch_um / self._pixels_at(z_um).pitch_um
            plane = spectrum.backpropagate(self._apparent_um(z_um))
            yield 1 + _resampled(plane, np.array([row - top, column - left]), step, self._grid.shape)

    def projection(self, progress: bool | None = None) -> np.ndarray:
        """Return the (rows, columns) largest scattered amplitude over the depths, in which particles are bright."""
        largest = np.zeros((len(self.y_um), len(self.x_um)), np.float32)
        for plane in self.planes(progress):
            np.maximum(largest, quantity_of(plane, "scattered"), out=largest)
        return largest

    def in_focus(self, found: "pd.DataFrame", width_um: float | None = None) -> list["Refocused"]:
        """Return a square picture around each of the table's particles in this frame, at its own depth."""
        rows = self.rows_of(found)
        positions_um = rows[list(POSITION)].to_numpy(float)
        pitch_um = min((self._pixels_at(z_um).pitch_um for z_um in positions_um[:, 2]), default=self.pitch_um)
        if width_um is None:
            sizes_um = rows.reindex(columns=["diameter_um", "length_um"]).to_numpy(float)
            width_um = max(PICTURE_WIDTHS * float(np.nanmax(sizes_um, initial=0)), LEAST_PICTURE_PIXELS * pitch_um)
        side = int(np.clip(round(width_um / pitch_um), 1, max(self.hologram.shape)))
        corners_um = np.rint(positions_um[:, :2] / pitch_um - (side - 1) / 2) * pitch_um
        return [
            Refocused(self.hologram, self.rig, z_um, self.frame, _Grid(corner_um, pitch_um, (side, side)))
            for corner_um, z_um in zip(corners_um, positions_um[:, 2], strict=True)
        ]

    def rows_of(self, found: "pd.DataFrame") -> Any:
        """Return the table's rows for this frame, or all of them if it has no `frame` column."""
        return found[found["frame"] == self.frame] if "frame" in found else found

    def pixel_of(self, xyz_um: np.ndarray) -> np.ndarray:
        """Return the column and the row on which the fringes of a particle at this position are centred."""
        pixels = self._pixels_at(xyz_um[2])
        return (xyz_um[:2] - pixels.corner_um) / pixels.pitch_um

    def _apparent_um(self, z_um: float) -> float:
        """Return the depth to backpropagate to, which a depth scale or a point source sets apart from the true one."""
        return self._sampling.light.apparent_depth(z_um / self._calibrated("depth_scale", 1))

    def _pixels_at(self, z_um: float) -> _Grid:
        """Return where the pixels look at this depth. A point source shrinks their grid, and a tilt shifts it."""
        light, axis_um = self._sampling.light, self._sampling.axis_um[:2]
        zoom, tilt_rad = light.zoom(self._apparent_um(z_um)), [self._calibrated(f"tilt_{it}_rad", 0) for it in "xy"]
        return _Grid(axis_um * (1 - 1 / zoom) + np.multiply(tilt_rad, z_um), light.pixel_um / zoom, self.hologram.shape)

    def _calibrated(self, name: str, default: float) -> float:
        return self.rig.calibration.value(name, default) if self.rig.calibration else default

    def _checked(self, z_um: ArrayLike | None) -> np.ndarray:
        if z_um is None:
            sample, count = self.rig.sample, len(self._sampling.planes_um)
            z_um = np.linspace(sample.z_min_um, sample.z_max_um, min(count, MOST_PLANES))
        depths_um = np.asarray(z_um, float)
        if depths_um.ndim > 1 or not 0 < depths_um.size <= MOST_PLANES or not np.isfinite(depths_um).all():
            raise HoloflowError(f"Give one finite depth in µm, or a list of up to {MOST_PLANES}")
        source_um = self.rig.optics.source_distance_um
        if source_um and depths_um.max() >= source_um * self._calibrated("depth_scale", 1):
            raise HoloflowError(f"The depths must stay short of the point source, which is at z = {source_um:g} µm")
        return depths_um


def _flat_fielded(inputs: Inputs, position: int, has_rig: bool, has_background: bool) -> tuple[np.ndarray, Rig]:
    """Return the frame over its background, and the rig. A recording supplies what its localiser had estimated."""
    film, rig = inputs.film, inputs.rig
    frame, background = film[position], inputs.background_of(int(film.epochs[position]))
    if (run := film.recording) and run.setups:
        setup = run.setups[run.setups.in_force(frame.number)]
        rig = rig if has_rig else setup.rig
        if not has_background and setup.background.shape == frame.pixels.shape:
            background = setup.background
    if background is None and rig.calibration:
        background = rig.calibration.image("background")
    if background is None:
        background = smooth_background(frame.pixels)
    if background.shape != frame.pixels.shape or not background.mean() > 0:
        raise HoloflowError("The background must show the lit, empty cell, at the size of the frames")
    if (flat := FlatField(background, CPU, rig.calibration)(frame.pixels)) is None:
        raise HoloflowError(f"Frame {frame.number} is blank")
    return flat / flat.mean(), filled_in(rig)


def _resampled(plane: np.ndarray, corner: np.ndarray, step: float, shape: tuple[int, ...]) -> np.ndarray:
    """Return `shape` samples of the plane, from a row and a column on, `step` pixels apart. Outside it they are 0."""
    is_on_pixels = np.allclose([*corner, step], [*np.rint(corner), 1], rtol=0, atol=1e-6)
    (top, left), (rows, columns) = np.rint(corner).astype(int), shape
    if is_on_pixels and min(top, left) >= 0 and (cut := plane[top:, left:][:rows, :columns]).shape == shape:
        return cut
    return ndimage.affine_transform(
        plane, [step, step], corner.tolist(), shape, order=0 if is_on_pixels else 3, mode="grid-constant"
    )
