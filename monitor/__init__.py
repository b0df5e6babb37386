"""The window, and what it shares with the terminal and with rendered pictures, which need no Qt."""

import os
import sys

# The brighter parts of plasma and viridis: readable with any colour vision, on a dark page and on a grey hologram.
DEPTH_COLOURS = ("#7e03a8", "#b12a90", "#e16462", "#fca636", "#f0f921")
SPEED_COLOURS = ("#355f8d", "#21918c", "#44bf70", "#a0da39", "#fde725")


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
