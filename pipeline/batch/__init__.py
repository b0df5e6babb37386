"""Long jobs: cut into chunks, spread over workers, and taken up again after a stop."""

from .draft import Draft, open_draft
from .workers import Workers, open_workers, spread

__all__ = ["Draft", "Workers", "open_draft", "open_workers", "spread"]
