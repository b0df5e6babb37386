"""The layout of a recording, which docs/formats.md describes.

A recording is a set of ledgers. A ledger is a group of datasets that only grow: arrays that hold the bulk, and an
`index` with one entry per record, which says where in each array that record's rows are.
"""

import numpy as np

from ..rig import FIGURES

FORMAT = "holoflow"
VERSION = 1  # raised only when an older reader would misread; new groups, fields and attributes leave it alone
SUFFIXES = (".h5", ".hdf5")


def _entry(fields: list[tuple[str, str]], arrays: list[str]) -> np.dtype:
    spans = [(f"{array}_{part}", "<i8") for array in arrays for part in ("start", "count")]
    # An entry that a crash left unwritten reads as zeros, which `valid` tells from a real one.
    return np.dtype([("frame", "<i8"), *fields, *spans, ("valid", "u1")])


ENTRIES = {
    "frames": _entry([("time_s", "<f8")], ["pixels"]),
    "particles": _entry([("time_s", "<f8"), *((name, "<f8") for name in FIGURES)], ["rows", "note"]),
    "setups": _entry([], ["background", "details"]),
}
