"""Keeps a camera streaming, through changes of its settings and the loss of its cable."""

import math
import time
from collections.abc import Callable
from typing import Any

from ...rig import Camera, Event, HoloflowError, Record
from ...rig.commands import Adjust, Command, Trigger
from ...rig.transport import TICK_S
from .device import Device
from .nodes import BUFFERS
from .numbering import Stamper, StreamPosition
from .settings_text import describe, differences

SILENCE_S = 5  # beyond a frame's own time; an unplugged camera can show as nothing but a time-out
REOPEN_PERIOD_S = 1
INCOMPLETE_IN_A_ROW = 100
INCOMPLETE = "The camera sends only incomplete frames: lower its rate, or raise usbcore.usbfs_memory_mb"
KEPT = ("region", "binning", "pixel_format", "exposure_s", "gain_db", "serial")


class Driver:
    """Streams from a device with these settings.

    With `resumed` it carries on another process's stream, with that one's settings, and waits for a missing camera.
    """

    def __init__(
        self, device: Device, settings: Camera, resumed: StreamPosition | None = None, lockstep_frames: float = 0
    ) -> None:
        self.lockstep_frames = lockstep_frames
        self.state = "streaming"
        self.settings: dict[str, Any] = resumed.settings if resumed else {}  # as read back
        self._device, self._stamper = device, Stamper(resumed or StreamPosition())
        self._wanted = _with(settings, self.settings, (*KEPT, "frame_rate_hz"))
        self._pending: list[Record] = []
        self._silent_s, self._reopen_at_s, self._incomplete = 0.0, 0.0, 0
        self._stamper.interrupt(self._rate_hz)
        if (problem := self._attempt(self._open)) and resumed:
            self._lose(problem)
        elif problem:
            device.close()
            raise HoloflowError(problem)

    def take(self) -> list[Record]:
        """Return the frames, gaps and events that come within a tick."""
        if self.state == "disconnected":
            self._reopen()
        elif not self._pending and (problem := self._attempt(self._watch)):
            self._lose(problem)
        records, self._pending = self._pending, []
        return records

    def obey(self, command: Command) -> None:
        """Change the settings or take a software trigger. A change that is refused is undone."""
        if self.state == "disconnected":
            raise HoloflowError("The camera is disconnected")
        if isinstance(command, Adjust):
            problem = self._adjust({name: value for name, value in vars(command).items() if value is not None})
        elif isinstance(command, Trigger):
            is_waiting = self._wanted.trigger == "Software"
            problem = self._attempt(self._device.trigger) if is_waiting else 'Only trigger = "Software" takes triggers'
        else:
            problem = "Only a replay can be played, paused, stepped or moved"
        if problem:
            raise HoloflowError(problem)

    def close(self) -> None:
        """Let go of the camera."""
        self._device.close()

    def _attempt(self, action: Callable[[], object]) -> str:
        """An error's text alone, since its traceback refers to the camera and would keep it from being closed."""
        try:
            action()
        except HoloflowError as error:
            return str(error)
        except self._device.errors as error:
            return f"The camera failed: {' '.join(str(error).split())}"
        return ""

    def _open(self) -> None:
        self._device.open(self._wanted.serial)
        self._start(self._wanted)

    def _start(self, wanted: Camera) -> None:
        before, self.settings = self.settings, self._device.start(wanted)
        # A camera that loses its power forgets its settings, so those that the rig file leaves out are kept here.
        self._wanted = _with(wanted, self.settings, KEPT)
        self._stamper.epoch += bool(before) and _geometry(before) != _geometry(self.settings)
        self._silent_s = 0.0
        self._tell("camera", describe(self.settings), self.settings)
        for text in differences(wanted, self.settings):
            self._tell("warning", text, self.settings)

    def _fetch(self, wait_s: float) -> bool:
        if buffer := self._device.fetch(wait_s):
            self._pending += self._stamper.stamp(buffer)
            self._incomplete = self._incomplete + 1 if buffer.pixels is None else 0
            if self._incomplete == INCOMPLETE_IN_A_ROW:
                self._tell("warning", INCOMPLETE)
        return buffer is not None

    def _watch(self) -> None:
        self._silent_s = 0.0 if self._fetch(TICK_S) else self._silent_s + TICK_S
        frame_s = 1 / (self._rate_hz or 1) + self.settings.get("exposure_s", 0)
        if self._silent_s > (math.inf if self._wanted.trigger else SILENCE_S + frame_s):
            raise HoloflowError("it has stopped sending frames")

    @property
    def _rate_hz(self) -> float:
        return 0 if self._wanted.trigger else self.settings.get("frame_rate_hz", 0)

    def _adjust(self, changes: dict[str, Any]) -> str:
        """The stream stops meanwhile, so each frame has the old settings or the new."""

        def restart(wanted: Camera) -> None:
            for _ in range(BUFFERS):  # stopping discards the frames that are held
                if not self._fetch(0):
                    break
            self._device.stop()
            self._start(wanted)

        problem = self._attempt(lambda: restart(self._wanted.model_copy(update=changes)))
        if problem and (undoing := self._attempt(lambda: self._start(self._as_it_was()))):
            self._lose(undoing)
        return problem

    def _as_it_was(self) -> Camera:
        return self._wanted.model_copy(update={"frame_rate_hz": self._wanted.frame_rate_hz or self._rate_hz or None})

    def _lose(self, problem: str) -> None:
        self._device.close()
        self.state, self._wanted, self._obstacle = "disconnected", self._as_it_was(), ""
        self._stamper.interrupt(self._rate_hz)
        self._tell("warning", f"The camera is lost ({problem}). It will be reopened as soon as it is back.")

    def _reopen(self) -> None:
        if time.monotonic() < self._reopen_at_s:
            time.sleep(TICK_S)
        elif obstacle := self._attempt(self._open):
            self._device.close()
            if obstacle != self._obstacle:
                self._obstacle = obstacle
                self._tell("warning", f"The camera cannot be reopened yet. {obstacle}")
            self._reopen_at_s = time.monotonic() + REOPEN_PERIOD_S
        else:
            self.state = "streaming"

    def _tell(self, kind: str, text: str, values: dict[str, Any] | None = None) -> None:
        self._pending.append(Event(self._stamper.next, kind, text, values or {}))


def _geometry(settings: dict[str, Any]) -> list[Any]:
    """What a background depends on. Exposure and gain do not count, since each frame is divided by its own level."""
    return [*settings["region"], settings.get("binning"), settings.get("pixel_format")]


def _with(wanted: Camera, settings: dict[str, Any], keys: tuple[str, ...]) -> Camera:
    kept = {key: settings[key] for key in keys if settings.get(key) is not None}
    return wanted.model_copy(update=kept | ({"region": tuple(kept["region"])} if "region" in kept else {}))
