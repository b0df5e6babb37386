"""The package's logger, and the log file that each command keeps."""

import logging
import os
import sys
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

logger = logging.getLogger("holoflow")
logger.addHandler(logging.NullHandler())  # a program that imports holoflow decides where its log goes

KEPT_FILES = 200
FILE_BYTES = 2**24  # a run that logs more keeps only its latest two files
FORMAT = logging.Formatter("%(asctime)s %(levelname)s %(message)s")


def log_to_stderr(formatter: logging.Formatter = FORMAT) -> None:
    """Print every entry of the log on standard error."""
    _add(logging.StreamHandler(sys.stderr), formatter)


def log_to_file(folder: Path, command: str) -> None:
    """Keep the log in a new file in `folder`, and delete all but the newest files there."""
    with suppress(OSError):  # a home folder that is read-only or full must not stop the work
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{command}-{os.getpid()}.log"
        _add(RotatingFileHandler(path, "a", FILE_BYTES, 1, "utf-8", errors="backslashreplace"), FORMAT)
        for old in sorted(folder.glob("*-*-*.log*"), key=os.path.getmtime)[:-KEPT_FILES]:
            old.unlink()


def log_file() -> str | None:
    """Return the path of this command's log file, if it has one."""
    return next((each.baseFilename for each in logger.handlers if isinstance(each, RotatingFileHandler)), None)


def _add(handler: logging.Handler, formatter: logging.Formatter) -> None:
    for earlier in [each for each in logger.handlers if type(each) is type(handler)]:
        logger.removeHandler(earlier)
        earlier.close()
    handler.setFormatter(formatter)
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
