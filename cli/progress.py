"""A progress bar for any slow loop."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Step = TypeVar("Step")


def watch(steps: Iterable[Step], description: str, total: float | None = None) -> Iterable[Step]:
    """Return the steps, which draw a progress bar as they are taken if standard error is a terminal."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    if not sys.stderr.isatty():
        return steps
    return track(steps, escape(description), total, console=Console(stderr=True), transient=True)
