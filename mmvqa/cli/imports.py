"""The ``--imports`` flag. A checkpoint never chooses what is imported: only the user does."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from mmvqa.errors import UserError
from mmvqa.messages import quoted


def add_imports_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--imports",
        nargs="+",
        default=[],
        metavar="MODULE",
        help="modules that register your own components, as in the config's custom_imports",
    )


def import_modules(names: Sequence[str]) -> None:
    for name in names:
        if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
            raise UserError(f"--imports takes module names, like projects.hme, not {quoted(name)}.")
        try:
            with redirect_stdout(sys.stderr):  # The standard output is for the results alone.
                import_module(name)
        except ModuleNotFoundError as error:
            if f"{name}.".startswith(f"{error.name}."):
                raise UserError(
                    f"There is no module {name}. Install it, or put the folder that holds it on "
                    "the path, as in `PYTHONPATH=. mmvqa ...`."
                ) from error
            raise UserError(f"{name} needs {error.name}, which is not installed.") from error
        except UserError as error:
            raise UserError(f"Cannot import {name}. {error}") from error
        except Exception as error:  # A module is a program, and can raise anything.
            raise UserError(f"Cannot import {name}: {error!r}") from error
