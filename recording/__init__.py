"""The HDF5 log and exports."""

from .output import new_file, require_new
from .reader import Recording
from .schema import SUFFIXES
from .table import table, tables, write_csv
from .writer import write_recording

__all__ = ["SUFFIXES", "Recording", "new_file", "require_new", "table", "tables", "write_csv", "write_recording"]
