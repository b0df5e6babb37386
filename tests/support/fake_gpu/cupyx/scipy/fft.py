"""The transforms of the stand-in for CuPy. Unlike SciPy's, they take no `workers`."""

import numpy as np
import scipy.fft
from cupy import offer


def _spoiling(transform):
    def spoiling(x, *args, overwrite_x=False, **kwargs):
        if not x.size:
            raise ValueError("Invalid number of FFT data points (0) specified")
        result = transform(x, *args, **kwargs)
        if overwrite_x and x.dtype.kind == "c":
            x[...] = np.nan
        return result

    return spoiling


fftn, ifftn, rfftn, irfftn = (
    offer(_spoiling(getattr(scipy.fft, name)), "x s axes norm overwrite_x")
    for name in ("fftn", "ifftn", "rfftn", "irfftn")
)
rfft, irfft = (offer(_spoiling(getattr(scipy.fft, name)), "x n axis norm overwrite_x") for name in ("rfft", "irfft"))
dct, idct = (offer(_spoiling(getattr(scipy.fft, name)), "x type n axis norm overwrite_x") for name in ("dct", "idct"))
