"""The live window, and a still picture for where there is no display. Only `window` needs Qt."""

import os
import sys

DEPTH_COLOURS = "plasma"  # readable with any colour vision, and no part of it is grey like a hologram


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
