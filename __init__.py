"""3D particle tracking from inline holograms.

Each name is imported when it is first used, so `import holoflow` is quick, and works in a camera's own environment.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .pipeline import FrameWarning, analyze, draw, locate, refocus, stream
    from .rig import HoloflowError, Rig

    __version__: str

__all__ = ["FrameWarning", "HoloflowError", "Rig", "__version__", "analyze", "draw", "locate", "refocus", "stream"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in __all__:
        return getattr(import_module(".rig" if name in ("HoloflowError", "Rig") else ".pipeline", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
