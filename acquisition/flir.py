"""FLIR cameras, through Teledyne's PySpin."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from ..rig import Camera, Frame, HoloflowError
from .nodes import Nodes, configure

SILENCE_S = 5  # beyond a frame's own time; an unplugged camera can show as nothing but a time-out
TIMED_OUT = -1011
MOST_INCOMPLETE_IN_A_ROW = 100


def flir_frames(settings: Camera) -> Generator[Frame, None, None]:
    """The camera's frames, with its own numbers and its clock's time since the first. Close it to free the camera."""
    spin = _import_pyspin()
    system = spin.System.GetInstance()
    cameras = system.GetCameras()
    problem = ""
    try:
        yield from _stream(spin, _pick(spin, cameras, settings.serial), settings)
    # Only an error's text is kept. Its traceback refers to the camera, and Spinnaker aborts if one outlives the system.
    except spin.SpinnakerException as error:
        silent = error.errorcode == TIMED_OUT
        problem = "The camera has stopped sending frames: check its cable" if silent else f"The camera failed: {error}"
    except HoloflowError as error:
        problem = str(error)
    finally:
        cameras.Clear()
        system.ReleaseInstance()
    raise HoloflowError(problem)


def _import_pyspin() -> Any:
    try:
        return import_module("PySpin")
    except ImportError as error:
        raise HoloflowError(
            f"A FLIR camera needs PySpin ({error}). It comes with Teledyne's Spinnaker SDK, not from PyPI: "
            "install the wheel that matches your SDK and Python, or try --camera simulated"
        ) from None


def _pick(spin: Any, cameras: Any, serial: int | None) -> Any:
    found = [cameras.GetByIndex(index) for index in range(cameras.GetSize())]
    if not found:
        raise HoloflowError("No FLIR camera was found: check its cable, and that SpinView sees it")
    if serial is None:
        return found[0]
    serials = [Nodes(spin, camera.GetTLDeviceNodeMap()).text("DeviceSerialNumber") for camera in found]
    for camera, its_serial in zip(found, serials, strict=True):
        if its_serial.lstrip("0") == str(serial):
            return camera
    raise HoloflowError(f"No camera has the serial number {serial}: found {', '.join(serials)}")


def _stream(spin: Any, camera: Any, settings: Camera) -> Iterator[Frame]:
    camera.Init()
    try:
        configure(Nodes(spin, camera.GetNodeMap()), Nodes(spin, camera.GetTLStreamNodeMap()), settings)
        camera.BeginAcquisition()
        timeout_s = SILENCE_S + 1 / (settings.frame_rate_hz or 1) + (settings.exposure_s or 0)
        yield from _complete_frames(camera, round(1000 * timeout_s))
    finally:
        with suppress(spin.SpinnakerException):  # an unplugged camera refuses, and the first error is the cause
            if camera.IsStreaming():
                camera.EndAcquisition()
        with suppress(spin.SpinnakerException):
            camera.DeInit()


def _complete_frames(camera: Any, timeout_ms: int) -> Iterator[Frame]:
    """An incomplete frame leaves a gap in the numbers, and so counts as lost."""
    start_ns, incomplete = None, 0
    while incomplete < MOST_INCOMPLETE_IN_A_ROW:
        image = camera.GetNextImage(timeout_ms)
        try:
            if image.IsIncomplete():
                incomplete += 1
                continue
            start_ns, incomplete = image.GetTimeStamp() if start_ns is None else start_ns, 0
            pixels = image.GetNDArray().copy()  # the array is a view of the driver's buffer
            frame = Frame(image.GetFrameID(), (image.GetTimeStamp() - start_ns) / 1e9, pixels)
        finally:
            image.Release()
        yield frame
    raise HoloflowError("The camera sends only incomplete frames: lower its rate, or raise usbcore.usbfs_memory_mb")
