"""Long jobs: cut into chunks, spread over workers, and taken up again after a stop."""

from .job_folder import JobFolder, open_job_folder
from .workers import Workers, open_workers, spread

__all__ = ["JobFolder", "Workers", "open_job_folder", "open_workers", "spread"]
