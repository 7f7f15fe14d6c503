"""Settings as the words of a command, or as a call in Python."""

import json
import keyword
import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from mmvqa.config.model_options import FRAMES, Endpoint, ModelOptions
from mmvqa.messages import printable


def word(value: object) -> str:
    """Return a value as text. A path is never taken for a flag."""
    return f"./{value}" if isinstance(value, Path) and str(value)[0] == "-" else str(value)


def _quoted(text: str) -> str:
    """A newline or a control character cannot be printed as it is. bash and zsh read ``$'...'``."""
    if printable(text, len(text)) == text:
        return shlex.quote(text)
    codes = os.fsencode(text)
    plain = set(range(32, 127)) - set(b"'\\!")
    return "$'" + "".join(chr(c) if c in plain else f"\\x{c:02x}" for c in codes) + "'"


def command(*words: object) -> str:
    return " ".join(_quoted(word(value)) for value in ("mmvqa", *words))


def flags(**values: Any) -> list[str]:
    """Return the flags of these names, but for those that are not set."""
    found = []
    for name, value in values.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            found.append(flag)
        elif isinstance(value, list | tuple):
            found += [flag, *map(word, value)] if value else []
        elif value is not None and value is not False:
            text = word(value)
            found += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return found


def annotation_flags(settings: Mapping[str, Any]) -> list[str] | None:
    """Return None if the reader has a setting that no flag gives, as Python can ask for."""
    others = {name: value for name, value in settings.items() if name != "columns"}
    if others.keys() - {"answer_as", "answer_file", "decimal", "layout", "sheet"}:
        return None
    columns = (f"{field}={name or ''}" for field, name in settings.get("columns", {}).items())
    return flags(**others) + [text for column in columns for text in ("--column", column)]


def set_options(options: ModelOptions, taken: Collection[str]) -> dict[str, Any]:
    """Return the options that are set, of those that a model takes."""
    values = {f.name: v for f in fields(options) if (v := getattr(options, f.name)) != f.default}
    return {name: value for name, value in values.items() if name in taken}


def plain_frames(options: ModelOptions) -> dict[str, int]:
    """Return the option that gives a server or a function the frames that it had."""
    frames = options.frames or options.default_frames
    return {} if frames == FRAMES else {"frames": frames}


def model_flags(options: Mapping[str, Any]) -> list[str]:
    values = dict(options)
    if (evidence := values.pop("evidence", True)) is not True:
        values |= {"evidence_model": evidence} if evidence else {"no_evidence": True}
    if server := values.get("endpoint"):
        usual = Endpoint(server.url)
        values["endpoint"] = server.url
        for name in ("timeout", "retries", "parallel"):
            if getattr(server, name) != getattr(usual, name):
                values[name] = getattr(server, name)
        values["request_options"] = json.dumps(dict(server.options)) if server.options else None
    return flags(**values)


def variable(function_name: str) -> str:
    """Return what a call names a function by. A lambda has no name."""
    is_name = function_name.isidentifier() and not keyword.iskeyword(function_name)
    return function_name if is_name else "model"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(part)}" for key, part in value.items()) + "}"
    return repr(str(value) if isinstance(value, Path) else value)


def call(function: str, first: str, **arguments: Any) -> str:
    """Return a call of ``mmvqa.apis``. ``first`` is code, and unset arguments are left out."""
    named = (f"{name}={_literal(value)}" for name, value in arguments.items() if value)
    return f"mmvqa.apis.{function}({', '.join([first, *named])})"
