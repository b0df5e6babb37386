"""A small record on disk that outlasts a kill of the process that keeps it up to date."""

import os
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

State = TypeVar("State", bound=BaseModel)

PAGE_BYTES = 4096  # a kill cannot fall within one write of a single page


class StateFile(Generic[State]):
    """Holds one pydantic model as JSON. Writing is cheap enough to do for every frame, since nothing is synced."""

    def __init__(self, path: Path, model: type[State]) -> None:
        self.path, self._model = path, model

    def write(self, state: State) -> None:
        """Replace the record. The file is never truncated, so it is whole at every moment."""
        with os.fdopen(os.open(self.path, os.O_WRONLY | os.O_CREAT), "wb") as file:
            file.write(state.model_dump_json().encode().ljust(PAGE_BYTES))

    def read(self) -> State | None:
        """Return the record, or None if none has been written."""
        try:
            return self._model.model_validate_json(self.path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
