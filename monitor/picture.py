"""The monitor's two views as a picture file, drawn without Qt."""

from pathlib import Path

from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..recording import new_file
from ..rig import Detections, Frame, Rig
from . import DEPTH_COLOURS
from .view import extent_um, grey_levels


def save_picture(path: Path, frame: Frame, found: Detections, rig: Rig) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    figure.suptitle(f"Frame {found.frame}: {len(found.particles)} particles")
    x_um, y_um, z_um = (found.particles[name] for name in ("x_um", "y_um", "z_um"))
    depths_um = (rig.sample.z_min_um, rig.sample.z_max_um)
    depth = ScalarMappable(Normalize(*depths_um), DEPTH_COLOURS)
    colours = [tuple(colour) for colour in depth.to_rgba(z_um)]
    left, right, top, bottom = extent_um(frame, rig)

    hologram = figure.add_subplot(1, 2, 1, title="Hologram", xlabel="x (µm)", ylabel="y (µm)")
    hologram.imshow(frame.pixels, "gray", Normalize(*grey_levels(frame.pixels)), extent=(left, right, bottom, top))
    hologram.autoscale(False)
    hologram.scatter(x_um, y_um, s=140, facecolors="none", edgecolors=colours, linewidths=1.8)
    side = figure.add_subplot(1, 2, 2, title="Side view", xlabel="x (µm)", ylabel="z (µm)")
    side.scatter(x_um, z_um, color=colours)
    side.set(xlim=(left, right), ylim=depths_um)
    figure.colorbar(depth, ax=side, label="z (µm)")
    with new_file(path) as draft:
        figure.savefig(draft, dpi=120)
