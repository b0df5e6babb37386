"""The live system's processes and their supervisor."""

from .plan import Plan
from .supervisor import Supervisor

__all__ = ["Plan", "Supervisor"]
