"""The figures on a calibration's page."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from ..optics import Light, sphere_spectrum
from ..pipeline.localiser import MeanParticle
from ..rig import Measured, Rig

BLUE, ORANGE = "#0072b2", "#d55e00"
MOST_RINGED = 500


def picture(axes: Axes, image: np.ndarray, ringed: np.ndarray | None = None) -> None:
    """Draw an image with a colour bar, and ring the pixels where `ringed` is true."""
    low, high = np.quantile(image, [0.002, 0.998])
    axes.figure.colorbar(axes.imshow(image, cmap="gray", vmin=low, vmax=high), ax=axes, shrink=0.8)
    axes.set(xlabel="column", ylabel="row")
    if ringed is not None:
        rows, columns = np.argwhere(ringed)[:MOST_RINGED].T
        axes.plot(columns, rows, "o", mfc="none", color=ORANGE, scalex=False, scaley=False)


def spectrum(axes: Axes, mean: MeanParticle, rig: Rig) -> None:
    """Plot the mean bead's scattered amplitude across the pupil, against Mie theory."""
    assert rig.particle
    light, k = replace(mean.sampling.light, spherical_rad=0.0), mean.sampling.ring_k[mean.weights > 0]
    sphere = sphere_spectrum(light, k, rig.particle.diameter_um, rig.particle.index) * light.transfer(k)
    axes.plot(k / light.pupil_k, abs(mean.form[mean.weights > 0]), "o", ms=3, color=BLUE, label="measured")
    axes.plot(k / light.pupil_k, abs(sphere), "k", lw=1, label="Mie theory")
    axes.set(xlabel="pupil radius ρ", ylabel="scattered amplitude (µm²)", ylim=(0, None))
    axes.legend(fontsize=8)


def pupil(axes: Axes, light: Light) -> None:
    """Draw the pupil's phase in radians."""
    side = np.linspace(-light.band_k, light.band_k, 101)
    ky, kx = np.meshgrid(side, side, indexing="ij")
    k = np.hypot(ky, kx)
    phase = np.where(
        k <= light.band_k, light.spherical_rad * (k / light.pupil_k) ** 4 + light.uneven_rad(ky, kx), np.nan
    )
    most, rho = max(float(np.nanmax(abs(phase))), 1), side / light.pupil_k
    axes.figure.colorbar(axes.pcolormesh(rho, rho, phase, cmap="RdBu_r", vmin=-most, vmax=most), ax=axes, shrink=0.8)
    axes.set(xlabel="ρ along x", ylabel="ρ along y", aspect="equal", ylim=(rho[-1], rho[0]))


def steps(axes: Axes, along_um: np.ndarray, across_um: np.ndarray, names: tuple[str, str]) -> None:
    """Plot each bead's displacement along the two named axes, and their mean."""
    axes.plot(along_um, across_um, "o", ms=3, color=BLUE)
    axes.plot(along_um.mean(), across_um.mean(), "+", ms=14, color=ORANGE)
    axes.set(xlabel=f"step in {names[0]} (µm)", ylabel=f"step in {names[1]} (µm)")
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(nbins=4)


def depths(axes: Axes, z_um: np.ndarray, walls: list[Measured]) -> None:
    """Plot the count of beads below each of the sorted depths, and the walls with their errors."""
    axes.plot(z_um, np.arange(len(z_um)), ".", ms=3, color=BLUE)
    for wall in walls:
        axes.axvline(wall.value, color=ORANGE, lw=1)
        axes.axvspan(wall.value - wall.error, wall.value + wall.error, color=ORANGE, alpha=0.25, lw=0)
    axes.set(xlabel="z (µm)", ylabel="beads below z")
