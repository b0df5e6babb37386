"""Child processes that never outlive their parent, and the files through which they show their progress."""

from .child import ChildProcess, kill_tree, start_child
from .heartbeat import Beat, Heartbeat
from .lifeline import Lifeline, Role, run_stage, take_lifeline
from .state_file import StateFile

__all__ = [
    "Beat",
    "ChildProcess",
    "Heartbeat",
    "Lifeline",
    "Role",
    "StateFile",
    "kill_tree",
    "run_stage",
    "start_child",
    "take_lifeline",
]
