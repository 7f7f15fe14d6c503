"""The error for mistakes that the user can fix."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

__all__ = ["UserError"]


class UserError(Exception):
    """Bad input or settings. The message names the cause and how to fix it.

    The command line prints it without a traceback and exits with status 2.
    """


@contextmanager
def explained(part: str) -> Iterator[None]:
    """Report a part of a config that cannot be built. mmengine checks arguments in many ways."""
    try:
        yield
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{part} cannot be built: {error}") from error


def require_toolbox(scope: str, user: str) -> None:
    """Stop if ``user``, a part of a config, needs MMAction2 and that is absent."""
    if scope == "mmaction" and find_spec(scope) is None:
        raise UserError(
            f"{user} needs MMAction2, which is not installed. mmvqa installs it on Linux x86-64 "
            "only. mmvqa's own transforms and the image extractors work without it."
        )


def check_choice(name: str, value: str, choices: Sequence[str]) -> str:
    """Return the value of the argument ``name``, if it is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value
