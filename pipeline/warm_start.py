"""What one localiser has estimated, for another to start from."""

from typing import NamedTuple

from ..rig import Setup


class WarmStart(NamedTuple):
    """Holds what a localiser has estimated, so that another can start from it."""

    setup: Setup  # the rig with its estimates, and the background
    sure: bool  # if not, the localiser goes on estimating
