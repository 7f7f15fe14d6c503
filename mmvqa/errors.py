"""The error for mistakes that the user can fix."""

from collections.abc import Sequence

__all__ = ["UserError"]


class UserError(Exception):
    """Bad input or settings. The message names the cause and how to fix it.

    The command line prints it without a traceback and exits with status 2.
    """


def check_choice(name: str, value: str, choices: Sequence[str]) -> str:
    """Return the value of the argument ``name``, if it is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value
