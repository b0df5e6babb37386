"""Real cameras, and the driver that keeps one streaming. A maker's library is imported only once it is chosen."""

from .device import Device, RawBuffer
from .driver import Driver
from .flir import FlirCamera
from .gentl import GenTLCamera
from .nodes import BUFFERS
from .numbering import StreamPosition

__all__ = ["BUFFERS", "Device", "Driver", "FlirCamera", "GenTLCamera", "RawBuffer", "StreamPosition"]
