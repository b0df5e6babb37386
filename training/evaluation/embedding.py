"""A map of hologram patches, on which those that look alike lie together."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...optics import Light, radii
from ...rig.extras import needs_extra
from .networks import EvaluationCase

RINGS = 12


def embed_patches(cases: Sequence[EvaluationCase]) -> pd.DataFrame:
    """Return the UMAP of each patch's power in rings of its spectrum, which does not depend on where its beads are."""
    with needs_extra("train", "The map of patches"), warnings.catch_warnings(action="ignore"):  # of what UMAP misses
        from umap.umap_ import UMAP

        from ...models.networks import PATCH_SIDE, patches

    spectra, beads = [], []
    for case in cases:
        k = radii((PATCH_SIDE, PATCH_SIDE), (case.rig.pixel_um,) * 2)
        rings = np.minimum(k * RINGS / Light.of(case.rig).band_k, RINGS).astype(int).ravel()
        for simulated in case.holograms:
            for patch in (simulated.frame.pixels[where] for where in patches(case.shape)):
                power = abs(np.fft.fft2(patch / patch.mean() - 1, k.shape)) ** 2
                spectra.append(np.log(np.bincount(rings, power.ravel()) + 1e-12))
                beads.append(round(case.value))
    places = np.asarray(UMAP(random_state=0, n_jobs=1, compatibility_layout=True).fit_transform(np.array(spectra)))
    return pd.DataFrame({"beads": beads, "umap_1": places[:, 0], "umap_2": places[:, 1]})
