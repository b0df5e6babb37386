"""`holoflow live` and `holoflow replay`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..rig import HoloflowError, Rig
from .options import (
    Background,
    CameraOption,
    CameraPython,
    DeviceOption,
    Input,
    InputRig,
    Keys,
    Listen,
    NoMonitor,
    Producer,
    RecordTo,
    not_negative,
    positive,
)


def live(
    rig: Annotated[Path, Option("--rig", help="The rig file.")],
    camera: CameraOption = "flir",
    frames: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None,
    no_monitor: NoMonitor = False,
    output: RecordTo = None,
    background: Background = None,
    device: DeviceOption = "auto",
    every: Annotated[int, Option(min=1, metavar="N", help="Store only every Nth frame's pixels.")] = 1,
    particles_only: Annotated[bool, Option("--particles-only", help="Store no pixels.")] = False,
    standby: Annotated[bool, Option("--standby", help="Record only once told to, by holoflow control.")] = False,
    buffer_s: Annotated[float, Option(callback=not_negative, help="Begin each recording this much earlier.")] = 0,
    file_gb: Annotated[float, Option(callback=positive, help="Roll on to a new file at this size.")] = 16,
    floor_gb: Annotated[float, Option(callback=positive, help="Stop when the disk has only this much free.")] = 0.256,
    backlog_gb: Annotated[float, Option(callback=positive, help="Memory for frames that wait for the disk.")] = 1,
    meta: Annotated[list[str] | None, Option(metavar="NAME=TEXT", help="Your own metadata. Repeatable.")] = None,
    producer: Producer = None,
    camera_python: CameraPython = None,
    attach: Annotated[str | None, Option(metavar="WHERE", help="Use the holoflow camera that runs there.")] = None,
    listen: Listen = None,
    keys: Keys = None,
    patience_s: Annotated[float, Option(callback=positive, help="Restart a stage that is silent this long.")] = 60,
) -> None:
    """Track particles as a camera films them."""
    from ..pipeline.live import Plan
    from ..recording import Storage
    from .running import run

    if bad := next((each for each in meta or [] if not each.partition("=")[0] or "=" not in each), None):
        raise HoloflowError(f"--meta takes NAME=TEXT, not {bad}")
    if not output and (every > 1 or particles_only or standby or buffer_s or meta):
        raise HoloflowError("The options for recording need a file to record to: add -o run.h5")
    if background:
        from ..acquisition.files import mean_frame

        mean_frame(background)  # so that bad input is refused before any stage starts
    storage = Storage(
        every=0 if particles_only else every,
        standby=standby,
        buffer_s=buffer_s,
        file_bytes=1e9 * file_gb,
        floor_bytes=1e9 * floor_gb,
        backlog_bytes=max(1, round(1e9 * backlog_gb)),
        metadata={name: text for name, _, text in (each.partition("=") for each in meta or [])},
    )
    plan = Plan(
        rig=Rig.load(rig),
        camera=camera,
        producer=producer,
        camera_python=camera_python,
        attach=attach,
        background=background,
        output=output,
        storage=storage,
        frames=frames,
        device=device,
        monitor=not no_monitor,
        listen=listen,
        keys=keys,
        patience_s=patience_s,
    )
    run(plan, plan.frames)


def replay(
    source: Input,
    rig: InputRig = None,
    background: Background = None,
    no_monitor: NoMonitor = False,
    output: RecordTo = None,
    device: DeviceOption = "auto",
    speed: Annotated[
        float | None, Option(callback=positive, help="1 is the recorded speed. By default it goes flat out.")
    ] = None,
    first: Annotated[int | None, Option(metavar="FRAME", help="The first frame to play.")] = None,
    last: Annotated[int | None, Option(metavar="FRAME", help="The last frame to play.")] = None,
    loop: Annotated[bool, Option("--loop", help="Play until Ctrl-C.")] = False,
    paused: Annotated[bool, Option("--paused", help="Show the first frame, and wait for holoflow control.")] = False,
    stored: Annotated[bool, Option("--stored", help="Show the recording's own particles, and find none.")] = False,
    listen: Listen = None,
    keys: Keys = None,
) -> None:
    """Play frames taken earlier through the live system, skipping none."""
    from ..acquisition.files import open_inputs
    from ..acquisition.server import Playlist
    from ..pipeline.live import Plan
    from ..recording import Storage
    from .running import run

    if output and (loop or stored):
        raise HoloflowError(f"A replay with {'--loop' if loop else '--stored'} cannot be recorded: leave out -o")
    playlist = Playlist(path=source.absolute(), first=first, last=last, speed=speed, loop=loop, paused=paused)
    with open_inputs(source, rig, background) as inputs:  # so that bad input is refused before any stage starts
        if stored and not inputs.film.recording:
            raise HoloflowError(f"--stored needs a recording, and {source} holds no particles")
        total = len(playlist.positions(inputs.film))
        plan = Plan(
            rig=inputs.rig,
            replay=playlist,
            stored=stored,
            background=background,
            output=output,
            storage=Storage(metadata=inputs.metadata),
            device=device,
            monitor=not no_monitor,
            listen=listen,
            keys=keys,
        )
    run(plan, None if loop else total)
