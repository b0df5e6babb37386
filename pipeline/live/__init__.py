"""The live system's processes and their supervisor."""

from .plan import Plan, RunFolder
from .supervisor import Supervisor

__all__ = ["Plan", "RunFolder", "Supervisor"]
