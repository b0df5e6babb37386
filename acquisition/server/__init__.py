"""The camera process, which serves frames to a run's stages and to subscribers."""

from .camera_server import CameraServer
from .checkpoint import CameraFolder
from .playlist import Playlist
from .process import CameraChoice, CameraKind
from .sources import open_camera, open_source
from .standalone import serve_standalone

__all__ = [
    "CameraChoice",
    "CameraFolder",
    "CameraKind",
    "CameraServer",
    "Playlist",
    "open_camera",
    "open_source",
    "serve_standalone",
]
