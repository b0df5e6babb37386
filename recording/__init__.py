"""The HDF5 recording, tables, and safe output. `exports` and `imports` are public too, and need pandas."""

from .log import Log, room_bytes, write_recording
from .output import new_file, require_new, write_atomically, writing
from .overlap import map_ahead
from .part import is_recording
from .reader import Account, Recording
from .recovery import recover
from .resuming import ResumableLog, from_frame
from .schema import FORMAT, SUFFIXES, Logged
from .storage import Storage, StoragePolicy
from .tabular import table, tables, write_csv

__all__ = [
    "FORMAT",
    "SUFFIXES",
    "Account",
    "Log",
    "Logged",
    "Recording",
    "ResumableLog",
    "Storage",
    "StoragePolicy",
    "from_frame",
    "is_recording",
    "map_ahead",
    "new_file",
    "recover",
    "require_new",
    "room_bytes",
    "table",
    "tables",
    "write_atomically",
    "write_csv",
    "write_recording",
    "writing",
]
