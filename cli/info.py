"""`holoflow info` and `holoflow recover`"""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from typer import Argument, Option

from ..rig import HoloflowError, printable
from .options import RecordingPath

if TYPE_CHECKING:
    from ..recording import Recording

EVENTS_SHOWN = 30


def info(
    recording: Annotated[Path, Argument(metavar="FILE", help="An .h5 recording, or .safetensors weights.")],
    all_events: Annotated[bool, Option("--all-events", help=f"List more than the last {EVENTS_SHOWN}.")] = False,
) -> None:
    """Sum a recording up, or show the card of a file of weights."""
    from ..recording import Recording

    if recording.suffix.lower() == ".safetensors":
        from ..models import read_card

        for name, text in sorted(read_card(recording).items()):
            print(printable(f"{name:16} {text}"))
        return
    with Recording(recording, partial=True) as run:
        for name, text in _facts(run):
            print(printable(f"{name:12} {text}"))
        for event in run.events if all_events else run.events[-EVENTS_SHOWN:]:
            print(f"{_utc(event.utc_s)}  {event}")


def recover(
    recording: RecordingPath, output: Annotated[Path, Option("--output", "-o", help="The .h5 file to write.")]
) -> None:
    """Copy all that can be read of a recording that was cut off by a crash, or has damaged or missing files."""
    from ..recording import SUFFIXES, Recording, recover, require_new

    require_new(output, SUFFIXES)
    with Recording(recording, partial=True) as run:
        if not (run.frames or run.left_out):
            raise HoloflowError(f"{recording} holds no frames, so there is nothing to recover")
        recover(run, output)
        for line in [*run.faults, *run.notes]:
            print(printable(line), file=sys.stderr)
    with Recording(output) as copy:
        print(f"Wrote {output}: {copy.account()}")


def _facts(run: "Recording") -> Iterator[tuple[str, str]]:
    size_gb = sum(part.path.stat().st_size for part in run.parts) / 1e9
    names = dict.fromkeys(part.path.name for part in (run.parts[0], run.parts[-1]))
    yield "Files", f"{len(run.parts)}, {size_gb:.3g} GB: {' to '.join(names)}"
    if not all(part.is_closed for part in run.parts):
        yield "State", "being written, or cut off by a crash: holoflow recover makes a copy for other tools"
    yield from (("Missing", line) for line in [*run.faults, *run.notes])
    yield "Software", run.software
    yield "Frames", str(run.account())
    sizes = dict.fromkeys(f"{part.shape[1]} x {part.shape[0]} {part.pixel_type}" for part in run.parts)
    yield "Pixels", ", ".join(sizes)
    times_s, utcs_s = (values[np.isfinite(values)] for values in map(run.stamps, ("time_s", "utc_s")))
    if len(times_s) > 1 and (interval_s := np.median(np.diff(times_s))) > 0:
        yield "Duration", f"{np.ptp(times_s):.2f} s, at {1 / interval_s:.4g} frames a second"
    if len(utcs_s):
        yield "Time", f"{_utc(utcs_s[0])} to {_utc(utcs_s[-1])}"
    rows = sum(int(part.entries["particles"]["rows_count"].sum()) for part in run.parts)
    yield "Localised", f"{len(run.detections)} frames, with {rows / max(len(run.detections), 1):.1f} particles a frame"
    if run.setups:
        setup = run.setups[-1]
        yield "Localiser", f"{setup.device}, {setup.background_kind} background, weights {setup.weights_sha256[:12]}"
        yield from (("Note", note) for note in setup.notes)
    if noted := sum(int((part.entries["particles"]["note_count"] > 0).sum()) for part in run.parts):
        yield "Note", f"{noted} frames have notes, which holoflow export prints"
    optics, sample = run.rig.optics, run.rig.sample
    depths = f"z from {sample.z_min_um:g} to {sample.z_max_um:g} µm"
    light = f"{optics.wavelength_um:g} µm, NA {optics.numerical_aperture:g}"
    yield "Rig", f"{light}, {run.rig.pixel_um:.4g} µm a pixel, {depths}"
    for name, text in run.metadata.items():
        yield "Metadata", f"{name} = {text}"


def _utc(utc_s: float) -> str:
    return datetime.fromtimestamp(utc_s, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
