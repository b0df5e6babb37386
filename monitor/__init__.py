"""The window, and what it shares with the terminal and with rendered pictures, which need no Qt.

`app` (Qt), `movie` and `picture` (Matplotlib) and `panel` (Rich) are public too, and are imported only when needed.
"""

import os
import sys

from .health import Health, duration
from .view import unused_path

__all__ = ["Health", "duration", "has_display", "unused_path"]


def has_display() -> bool:
    """Return whether a window could be opened."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
