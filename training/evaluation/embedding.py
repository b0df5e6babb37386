"""A map of hologram patches, on which those that look alike lie together."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...models.networks import PATCH_SIDE, patches
from ...optics import Light, radii
from .networks import EvaluationCase

RINGS = 12


def embed_patches(trials: Sequence[EvaluationCase]) -> pd.DataFrame:
    """The UMAP of each patch's power in rings of its spectrum, which does not depend on where its beads are."""
    with warnings.catch_warnings(action="ignore"):  # of the optional packages that it misses
        from umap.umap_ import UMAP

    spectra, beads = [], []
    for trial in trials:
        k = radii((PATCH_SIDE, PATCH_SIDE), (trial.rig.pixel_um,) * 2)
        rings = np.minimum(k * RINGS / Light.of(trial.rig).band_k, RINGS).astype(int).ravel()
        for shot in trial.shots:
            for patch in (shot.frame.pixels[where] for where in patches(trial.shape)):
                power = abs(np.fft.fft2(patch / patch.mean() - 1, k.shape)) ** 2
                spectra.append(np.log(np.bincount(rings, power.ravel()) + 1e-12))
                beads.append(round(trial.value))
    places = np.asarray(UMAP(random_state=0, n_jobs=1, compatibility_layout=True).fit_transform(np.array(spectra)))
    return pd.DataFrame({"beads": beads, "umap_1": places[:, 0], "umap_2": places[:, 1]})
