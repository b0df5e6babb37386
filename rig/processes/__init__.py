"""Child processes that never outlive their parent, that show their progress, and that are restarted if they fail."""

from .child import ChildProcess, kill_tree, start_child
from .heartbeat import Beat, Heartbeat
from .lifeline import GRACE_S, Lifeline, Role, run_stage, take_lifeline
from .stage import ALARM_S, HURRIED_S, LONG_STEPS, VITAL_PATIENCE_S, WATCH_PERIOD_S, Stage
from .state_file import StateFile

__all__ = [
    "ALARM_S",
    "GRACE_S",
    "HURRIED_S",
    "LONG_STEPS",
    "VITAL_PATIENCE_S",
    "WATCH_PERIOD_S",
    "Beat",
    "ChildProcess",
    "Heartbeat",
    "Lifeline",
    "Role",
    "Stage",
    "StateFile",
    "kill_tree",
    "run_stage",
    "start_child",
    "take_lifeline",
]
