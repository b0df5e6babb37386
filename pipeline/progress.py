"""A progress bar for the library's long calls, which works in notebooks and terminals."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Step = TypeVar("Step")
DELAY_S = 2  # a quick call shows nothing


def shown(steps: Iterable[Step], description: str, progress: bool | None, total: int | None = None) -> Iterable[Step]:
    """Pass the steps on, and show how far they have got. None does so in a notebook or a terminal, once it is slow."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if progress is None else progress):
        return steps
    from tqdm import tqdm

    return tqdm(steps, description, total, leave=False, delay=0 if progress else DELAY_S)
