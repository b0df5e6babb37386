"""The message for a feature whose optional packages are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import HoloflowError


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a missing package, among the imports inside, into an error that says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise HoloflowError(
            f"{feature} needs the {extra} extra, and {error.name} is not installed: "
            f'in holoflow\'s source folder, run pip install ".[{extra}]"'
        ) from None
