"""The HDF5 log and exports."""

from .log import Log, room_bytes, write_recording
from .output import new_file, require_new
from .part import is_recording
from .reader import Account, Recording
from .recovery import recover
from .schema import SUFFIXES
from .storage import Storage, StoragePolicy
from .table import table, tables, write_csv

__all__ = [
    "SUFFIXES",
    "Account",
    "Log",
    "Recording",
    "Storage",
    "StoragePolicy",
    "is_recording",
    "new_file",
    "recover",
    "require_new",
    "room_bytes",
    "table",
    "tables",
    "write_csv",
    "write_recording",
]
