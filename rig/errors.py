"""The one error that users are meant to see."""


class HoloflowError(Exception):
    """Something the user can put right. The message is one line that names the cause and what to change."""
