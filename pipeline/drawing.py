"""Detections over a frame or a refocused picture of it, on Matplotlib axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Normalize

from ..rig import POSITION
from .refocused import Refocused

CLIPPED_PERCENT = 0.02  # of the pixels at each end, so that one hot pixel does not set the contrast
LEAST_RING = 1 / 45  # of the picture's width


def draw_picture(axes: Axes, picture: np.ndarray, extent_um: tuple[float, float, float, float]) -> None:
    """Show a (rows, columns) picture in grey, with its axes in µm."""
    darkest, brightest = np.percentile(picture, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT])
    axes.imshow(picture, "gray", vmin=darkest, vmax=brightest, extent=extent_um)
    axes.set(xlabel="x (µm)", ylabel="y (µm)")


def draw_hologram(axes: Axes, light: Refocused, found: pd.DataFrame) -> None:
    """Show the flat-fielded frame, with a ring around the centre of each particle's fringes."""
    rows, pixel_um = light.rows_of(found), light.rig.pixel_um
    height_um, width_um = np.multiply(light.hologram.shape, pixel_um)
    left, right, bottom, top = np.array([0, width_um, height_um, 0]) - pixel_um / 2
    draw_picture(axes, light.hologram, (left, right, bottom, top))
    centres = [light.pixel_of(xyz_um) for xyz_um in rows[list(POSITION)].to_numpy(float)]
    draw_rings(axes, light, rows, np.reshape(centres, (-1, 2)) * pixel_um)


def draw_rings(axes: Axes, light: Refocused, found: pd.DataFrame, xy_um: np.ndarray | None = None) -> None:
    """Ring the frame's particles in the colours of their depths, at their positions or else at (n, 2) `xy_um`."""
    rows, sample = light.rows_of(found), light.rig.sample
    sizes_um = rows.reindex(columns=["diameter_um", "length_um"]).to_numpy(float)
    widths_um = 1.3 * np.nanmax(sizes_um, axis=1, initial=0) + LEAST_RING * np.ptp(axes.get_xlim())
    centres_um = rows[list(POSITION[:2])].to_numpy(float) if xy_um is None else xy_um
    depths = Normalize(sample.z_min_um, sample.z_max_um)
    style: dict[str, Any] = {"facecolors": "none", "linewidths": 1.2, "cmap": "cool", "norm": depths}
    rings = EllipseCollection(
        widths_um, widths_um, 0, units="xy", offsets=centres_um, offset_transform=axes.transData, **style
    )
    rings.set_array(rows["z_um"].to_numpy(float))  # with no face, the colours go to the edges
    axes.add_collection(rings, autolim=False)
    axes.figure.colorbar(rings, cax=axes.inset_axes((1.03, 0, 0.03, 1)), label="z (µm)")
