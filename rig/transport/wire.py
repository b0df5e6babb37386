"""Records as message parts, three to a record: the kind, a JSON header, and the bytes of its array if it has one."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, Field, fields
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic import Field as Default
from pydantic_core import to_json

from ..commands import (
    Adjust,
    Command,
    Done,
    FetchFrame,
    Note,
    Pause,
    Play,
    Refusal,
    Report,
    Seek,
    SetDepths,
    StartRecording,
    Step,
    Stop,
    StopRecording,
    TakeBackground,
    Trigger,
)
from ..errors import HoloflowError
from ..records.columns import FIGURES, particles_from
from ..records.detections import Detections, Frame
from ..records.reports import Setup, Status
from ..records.stream import Event, Gap, StampedFrame
from .protocol import AddRecorder, Attach, Detach, End, FetchBackground, Next, StageMessage

VERSION = 2

Record = Frame | Gap | Event | Detections | Setup | Status | Command | Done | Refusal | StageMessage

# The wire's name for each record. Other programs rely on these, so they do not follow the class names.
KIND_OF: dict[type, bytes] = {
    Frame: b"frame",
    Gap: b"gap",
    Event: b"event",
    Detections: b"particles",
    Setup: b"setup",
    Status: b"status",
    Adjust: b"adjust",
    SetDepths: b"set_depths",
    Trigger: b"trigger",
    TakeBackground: b"take_background",
    StartRecording: b"start_recording",
    StopRecording: b"stop_recording",
    Note: b"note",
    Play: b"play",
    Pause: b"pause",
    Step: b"step",
    Seek: b"seek",
    Report: b"report",
    FetchFrame: b"fetch_frame",
    Stop: b"stop",
    Done: b"done",
    Refusal: b"refusal",
    Attach: b"attach",
    AddRecorder: b"add_recorder",
    Detach: b"detach",
    Next: b"next",
    FetchBackground: b"fetch_background",
    End: b"end",
    StampedFrame: b"frame",
}
KINDS = {kind: record_type for record_type, kind in KIND_OF.items()}  # every frame arrives with its stamps


class MalformedError(HoloflowError):
    """A message is not a series of valid records."""


def encode(records: Iterable[Record]) -> list[bytes]:
    """Return the message parts of these records. Arrays are copied, so their owner may reuse them."""
    return [part for record in records for part in _encode(record)]


def decode(parts: Sequence[bytes]) -> list[Record]:
    """Return a message's records. Nothing in it is trusted: whatever is not valid raises `MalformedError`."""
    try:
        if not parts or len(parts) % 3:
            raise ValueError("a record has three parts")
        return [_decode(*parts[start : start + 3]) for start in range(0, len(parts), 3)]
    except ValidationError as error:
        first = error.errors()[0]
        raise MalformedError(f"Bad value for {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, SyntaxError) as error:
        raise MalformedError(f"Malformed message: {str(error)[:200]}") from None


def _encode(record: Record) -> list[bytes]:
    header: dict[str, Any] = {"version": VERSION}
    body = b""
    for name, value in vars(record).items():
        if isinstance(value, np.ndarray):
            header["array"] = {"name": name, "dtype": dtype_to_descr(value.dtype), "shape": value.shape}
            body = value.tobytes()
        else:
            header[name] = value.item() if isinstance(value, np.generic) else value
    return [KIND_OF[type(record)], to_json(header, inf_nan_mode="null"), body]


def _decode(kind: bytes, header: bytes, body: bytes) -> Record:
    values = json.loads(header)
    if not isinstance(values, dict) or values.pop("version", None) != VERSION:
        raise ValueError(f"it is not of wire version {VERSION}: use one version of holoflow throughout")
    if kind not in KINDS:
        raise ValueError(f"there is no kind {kind!r}")
    record_type, described = KINDS[kind], values.pop("array", None)
    if record_type is Detections:  # JSON has no NaN
        values |= {name: math.nan for name in FIGURES if values.get(name) is None}
    values = dict(_header_model(record_type).model_validate(values))
    for name in (each.name for each in fields(record_type) if each.type is np.ndarray):
        array = np.frombuffer(body, descr_to_dtype(described["dtype"])).reshape(described["shape"])
        if record_type is Detections:
            values[name] = particles_from(array, array.dtype.names)  # pyright: ignore[reportArgumentType]
        elif array.dtype.kind in "uif" and array.ndim == (2 if array.size else 3):
            values[name] = array.copy()
        else:
            raise ValueError(f"its {name} are not a picture")
    return record_type(**values)


@cache
def _header_model(record_type: Any) -> type[BaseModel]:
    def default(field: Field[Any]) -> Any:
        if field.default_factory is not MISSING:
            return Default(default_factory=field.default_factory)
        return ... if field.default is MISSING else field.default

    header: Any = {each.name: (each.type, default(each)) for each in fields(record_type) if each.type is not np.ndarray}
    return create_model(record_type.__name__, __config__=ConfigDict(extra="forbid"), **header)
