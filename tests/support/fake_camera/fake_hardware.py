"""The camera behind the stand-in for PySpin. It is unplugged while the file that FAKE_UNPLUGGED names exists."""

import math
import os
import time
from pathlib import Path

SENSOR = {"X": ("Width", 4096), "Y": ("Height", 3000)}
ENTRIES = {
    "PixelFormat": ["Mono8", "Mono12p", "Mono16", "BayerRG8"],
    "TriggerSource": ["Software", "Line0", "Line2"],
    "TriggerOverlap": ["Off", "ReadOut"],
    "TriggerActivation": ["FallingEdge", "RisingEdge"],
}


class Device:
    """The hardware. `script` is what it sends: "good", "incomplete", "dropped", "unplug", or an error code."""

    def __init__(self, serial, old_names, script=None):
        self.serial, self.old_names, self.script = serial, old_names, None if script is None else iter(script)
        self.initialised = self.streaming = self.holds_image = self.unplugged = False
        self.left_streaming = False  # by a killed process, of which the library in this one knows nothing
        self.locked = set()
        self.rate_switch = "AcquisitionFrameRateEnabled" if old_names else "AcquisitionFrameRateEnable"
        self.power_up(first_id=100)

    def power_up(self, first_id):
        self.frame_id, self.clock_ns, self.triggers = first_id - 1, 7_000_000_000, 0
        self.stream = {
            "StreamBufferHandlingMode": "NewestOnly",
            "StreamBufferCountMode": "Auto",
            "StreamBufferCountManual": 10,
        }
        self.nodes = {
            "TriggerMode": "On",
            "TriggerSelector": "AcquisitionStart",
            "TriggerSource": "Line0",
            "TriggerSoftware": None,
            "TriggerOverlap": "Off",
            "TriggerActivation": "FallingEdge",
            "BinningVertical": 1,
            "BinningHorizontal": 1,
            "AcquisitionMode": "SingleFrame",
            "PixelFormat": "BayerRG8",
            "OffsetX": 4000,
            "OffsetY": 2900,
            "Width": 80,
            "Height": 64,
            "ExposureAuto": "Continuous",
            "GainAuto": "Continuous",
            "ExposureTime": 500.0,
            "Gain": 3.0,
            "AcquisitionFrameRate": 20.0,
            "LineStatusAll": 12,
            "ChunkModeActive": False,
            "ChunkSelector": "Timestamp",
            "ChunkEnable": False,
            self.rate_switch: True,
        }
        if self.old_names:
            self.nodes |= {"GammaEnabled": True, "SharpnessEnabled": True, "pgrPixelBigEndian": True}
            self.nodes |= {"AcquisitionFrameRateAuto": "Continuous", "pgrExposureCompensationAuto": "Continuous"}
        else:
            self.nodes |= {"GammaEnable": True, "LUTEnable": True, "AcquisitionResultingFrameRate": 0.0}

    @property
    def is_plugged(self):
        if self.unplugged or Path(os.environ.get("FAKE_UNPLUGGED", "")).is_file():
            self.power_up(first_id=0)
            self.initialised = self.streaming = False
            return False
        return True

    @property
    def resulting_hz(self):
        return min(self.nodes["AcquisitionFrameRate"], 1e6 / self.nodes["ExposureTime"])

    def read(self, values, name):
        return self.resulting_hz if name == "AcquisitionResultingFrameRate" else values[name]

    def write(self, values, name, value):
        values[name] = float(round(value / 5) * 5) if name == "ExposureTime" else value
        if self.old_names and name == "AcquisitionFrameRate":  # newer cameras slow down instead
            values["ExposureTime"] = min(values["ExposureTime"], 1e6 / value)
        if self.old_names and name == "BinningVertical":
            values["BinningHorizontal"] = value

    def allows(self, name):
        nodes, is_idle = self.nodes, not (self.streaming or self.left_streaming)
        return name not in self.locked and {
            "ExposureTime": nodes["ExposureAuto"] == "Off",
            "Gain": nodes["GainAuto"] == "Off",
            "AcquisitionFrameRateAuto": nodes[self.rate_switch],
            "AcquisitionFrameRate": nodes[self.rate_switch] and nodes.get("AcquisitionFrameRateAuto", "Off") == "Off",
            "StreamBufferCountManual": self.stream["StreamBufferCountMode"] == "Manual" and not self.streaming,
            "TriggerSource": nodes["TriggerMode"] == "Off",
            "TriggerSelector": nodes["TriggerMode"] == "Off",
            "TriggerOverlap": nodes["TriggerMode"] == "Off",
            "TriggerActivation": nodes["TriggerSource"] != "Software",
            "BinningHorizontal": is_idle and not self.old_names,
            "LineStatusAll": False,
        }.get(name, is_idle)

    def limits(self, name):
        """The least, the most, and the increment."""
        nodes = self.nodes
        longest_us = 1e6 / nodes["AcquisitionFrameRate"] if nodes[self.rate_switch] and self.old_names else 3e7
        limits = {
            "ExposureTime": (10, longest_us, None),
            "Gain": (0, 48, None),
            "AcquisitionFrameRate": (1, 200, None),
            "BinningVertical": (1, 4, 1),
            "BinningHorizontal": (1, 4, 1),
            "StreamBufferCountManual": (1, 60, 1),
        }
        for axis, (size, whole) in SENSOR.items():
            limits |= {size: (16, whole - nodes[f"Offset{axis}"], 16), f"Offset{axis}": (0, whole - nodes[size], 4)}
        return limits[name]

    def entries(self, name):
        chunks = ["Timestamp", "FrameCounter" if self.old_names else "ExposureEndLineStatusAll"]
        return (ENTRIES | {"ChunkSelector": chunks}).get(name)

    def next_event(self, timeout_s):
        if self.script:
            return next(self.script, -1011)
        period_s = 1 / self.resulting_hz
        early_s = self.due_s - time.monotonic()
        if self.nodes["TriggerMode"] == "On":
            early_s, self.triggers = 0 if self.triggers else math.inf, max(0, self.triggers - 1)
        time.sleep(min(max(early_s, 0), timeout_s))
        if early_s > timeout_s:
            return -1011
        self.due_s += period_s
        return "dropped" if -early_s > period_s * self.stream["StreamBufferCountManual"] else "good"
