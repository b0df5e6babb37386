"""What one step of a calibration gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes


class UndeterminedError(Exception):
    """The frames do not hold the answer. The message says why, and what would help."""


@dataclass(frozen=True)
class StepResult:
    """Holds the values that one step has measured, the figures that support them, and its notes."""

    values: dict[str, Any]  # fields of the calibration
    panels: dict[str, Callable[[Axes], object]]  # what draws the evidence for them, by title
    notes: list[str] = field(default_factory=list)
