"""Any maker's GenICam camera, through Harvesters and that maker's GenTL producer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ...rig import Camera, HoloflowError
from .device import RawBuffer, pick_serial
from .nodes import BUFFERS, Nodes, configure, is_byte_swapped, is_left_streaming


class GenApiNodes(Nodes):
    """One of GenApi's node maps."""

    def __init__(self, genapi: Any, node_map: Any) -> None:
        self._genapi, self._map = genapi, node_map

    def is_readable(self, name: str) -> bool:
        """Return whether the node exists and can be read now."""
        return self._map.has_node(name) and self._genapi.is_readable(self._map.get_node(name))

    def is_writable(self, name: str) -> bool:
        """Return whether the node exists and can be written now."""
        return self._map.has_node(name) and self._genapi.is_writable(self._map.get_node(name))

    def read(self, name: str, kind: type) -> Any:
        """Return a node's value. GenApi knows each node's kind."""
        return self._map.get_node(name).value

    def write(self, name: str, value: Any) -> None:
        """Write a node, without any check."""
        self._map.get_node(name).value = value

    def limits(self, name: str, kind: type) -> tuple[Any, Any]:
        """Return a number's least and greatest value."""
        return self._map.get_node(name).min, self._map.get_node(name).max

    def increment(self, name: str) -> int:
        """Return an integer's step."""
        return self._map.get_node(name).inc

    def has_entry(self, name: str, entry: str) -> bool:
        """Return whether a list node offers this entry."""
        return self.is_readable(name) and entry in self._map.get_node(name).symbolics


class GenTLCamera:
    """A `Device` for any camera that the GenTL producer in this .cti file can reach."""

    def __init__(self, producer: Path | None) -> None:
        if producer is None or not producer.is_file():
            raise HoloflowError("A GenTL camera needs --producer, the path of the .cti file in its maker's SDK")
        try:
            self._core, self._genapi, self._gentl = map(
                import_module, ("harvesters.core", "genicam.genapi", "genicam.gentl")
            )
        except ImportError as error:
            raise HoloflowError(f"A GenTL camera needs Harvesters ({error}): pip install harvesters") from None
        self.errors: tuple[type[Exception], ...] = (self._genapi.GenericException, self._gentl.GenericException)
        self._producer = producer

        class Flag(self._core.Callback):
            is_set = False

            def emit(self, context: object = None) -> None:
                self.is_set = True

        self._incomplete = Flag()
        self._harvester: Any = None
        self._acquirer: Any = None

    def open(self, serial: int | str | None) -> None:
        """Load the producer and take hold of the camera. One that was left streaming is freed."""
        self._harvester = self._core.Harvester()
        self._harvester.add_file(str(self._producer))
        self._harvester.update()
        found = self._harvester.device_info_list
        position = pick_serial([str(each.serial_number) for each in found], serial)
        self._identity = {"serial": found[position].serial_number, "model": found[position].model}
        # In the main thread Harvesters would replace the handler of Ctrl-C with one that destroys the camera in use.
        with ThreadPoolExecutor(max_workers=1) as elsewhere:
            self._acquirer = elsewhere.submit(self._harvester.create, position).result()
        self._acquirer.num_buffers = BUFFERS
        self._acquirer.add_callback(self._acquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        if is_left_streaming(self._nodes()):
            self._acquirer.start()
            self._acquirer.stop()

    def start(self, settings: Camera) -> dict[str, Any]:
        """Stream with these settings, and return them as read back."""
        actual = configure(self._nodes(), settings)
        self._shift = 4 if actual["pixel_format"] == "Mono12p" else 0  # Harvesters unpacks to the low bits
        self._is_swapped = is_byte_swapped(actual)
        self._acquirer.start()
        return actual | self._identity

    def fetch(self, wait_s: float) -> RawBuffer | None:
        """Return a copy of the oldest frame, or None if none comes in time. An incomplete one has no number."""
        self._incomplete.is_set = False
        if (buffer := self._acquirer.try_fetch(timeout=max(wait_s, 1e-3))) is None:  # 0 would wait for ever
            self._nodes().get("LineStatusAll", int)  # never cached, so this fails if the camera is unplugged
            return RawBuffer(None, None, None) if self._incomplete.is_set else None
        with buffer:
            image, clock_s = buffer.payload.components[0], None
            pixels = np.left_shift(image.data.reshape(image.height, -1)[:, : image.width], self._shift)
            if self._is_swapped:
                pixels.byteswap(inplace=True)
            with suppress(*self.errors):  # not every camera has a clock
                clock_s = buffer.timestamp_ns / 1e9
            return RawBuffer(buffer.module.frame_id, clock_s, pixels, self._nodes().get("LineStatusAll", int))

    def trigger(self) -> None:
        """Send one software trigger."""
        self._acquirer.remote_device.node_map.TriggerSoftware.execute()

    def stop(self) -> None:
        """Stop streaming."""
        self._acquirer.stop()

    def close(self) -> None:
        """Let go of the camera, and unload the producer."""
        if self._acquirer is not None:
            with suppress(*self.errors):  # an unplugged camera refuses
                self._acquirer.destroy()
        if self._harvester is not None:
            with suppress(*self.errors):
                self._harvester.reset()
        self._acquirer = self._harvester = None

    def _nodes(self) -> GenApiNodes:
        return GenApiNodes(self._genapi, self._acquirer.remote_device.node_map)
