"""Long jobs: cut into chunks, spread over workers, and resumed after a stop."""

from .chunk_job import Job
from .job_folder import JobFolder, open_job_folder, open_results_folder
from .locating import locate_to_file
from .pool import open_workers
from .workers import Workers, spread

__all__ = [
    "Job",
    "JobFolder",
    "Workers",
    "locate_to_file",
    "open_job_folder",
    "open_results_folder",
    "open_workers",
    "spread",
]
