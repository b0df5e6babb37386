"""Records as three-part messages: the kind, a JSON header, and the bytes of the record's array if it has one."""

import json
import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic_core import to_json

from .columns import FIGURES
from .description import Rig
from .errors import HoloflowError
from .records import Detections, Frame
from .reports import End, Setup, Status

VERSION = 1
KINDS = {b"frame": Frame, b"particles": Detections, b"setup": Setup, b"status": Status, b"end": End}
KIND_OF = {record_type: kind for kind, record_type in KINDS.items()}

Record = Frame | Detections | Setup | Status | End


def encode(record: Record) -> list[bytes]:
    header, body = {"version": VERSION}, b""
    for name, value in vars(record).items():
        if isinstance(value, np.ndarray):
            header |= {"array": {"name": name, "dtype": dtype_to_descr(value.dtype), "shape": value.shape}}
            body = value.tobytes()
        else:
            header |= {name: value.item() if isinstance(value, np.generic) else value}
    return [KIND_OF[type(record)], to_json(header, inf_nan_mode="null"), body]


def decode(message: Sequence[bytes]) -> Record:
    kind, header, body = message
    fields = json.loads(header)
    if (version := fields.pop("version")) != VERSION:
        raise HoloflowError(f"A message has wire version {version}, not {VERSION}: use one holoflow for all stages")
    if array := fields.pop("array", None):
        fields[array["name"]] = np.frombuffer(body, descr_to_dtype(array["dtype"])).reshape(array["shape"]).copy()
    if KINDS[kind] is Setup:
        fields["rig"] = Rig.model_validate(fields["rig"])
    if KINDS[kind] is Detections:  # JSON has no NaN
        fields |= {name: math.nan for name in FIGURES if fields.get(name) is None}
    return KINDS[kind](**fields)
