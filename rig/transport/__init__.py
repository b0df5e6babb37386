"""How records travel between processes: sockets, keys and the wire form."""

from .acknowledged_queue import AcknowledgedQueue
from .endpoints import CAMERA_SOCKETS, RUN_SOCKETS, Endpoints
from .keys import make_keys
from .protocol import AddRecorder, Attach, Detach, End, FetchBackground, Next
from .sockets import IDLE_S, MESSAGE_BYTES, PATIENCE_S, RESEND_S, TICK_S, Client, Publisher, Server, Subscriber
from .wire import Record, decode, encode

__all__ = [
    "CAMERA_SOCKETS",
    "IDLE_S",
    "MESSAGE_BYTES",
    "PATIENCE_S",
    "RESEND_S",
    "RUN_SOCKETS",
    "TICK_S",
    "AcknowledgedQueue",
    "AddRecorder",
    "Attach",
    "Client",
    "Detach",
    "End",
    "Endpoints",
    "FetchBackground",
    "Next",
    "Publisher",
    "Record",
    "Server",
    "Subscriber",
    "decode",
    "encode",
    "make_keys",
]
