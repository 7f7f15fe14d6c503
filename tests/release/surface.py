"""The public interface as plain data. `python -m tests.release.surface` prints it, to be stored."""

import argparse
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from fastapi import FastAPI

import mmvqa
from mmvqa import registry
from mmvqa.app.limits import Limits
from mmvqa.app.routes import api_routes
from mmvqa.cli import build_parser

ROOT = Path(mmvqa.__file__).parents[1]


def parameters(function):
    """Return each parameter as Python writes it, with `*` before those that take keywords only."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return None
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
    ]
    # A default that holds records is the same one, though they have since gained a field.
    texts = (re.sub(r" at 0x\w+|, window=None(?=\))", "", str(p)) for p in bare)
    return ["* " * (p.kind is p.KEYWORD_ONLY) + text for p, text in zip(bare, texts, strict=True)]


def members(kind):
    """Yield what mmvqa's own classes give a class: methods, fields and other attributes."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("mmvqa.")]
    for name in sorted({name for base in bases for name in vars(base)}):
        if not name.startswith("_") or name in ("__init__", "__call__"):
            yield name, getattr(kind, name)


def names():
    found = {}
    page = (ROOT / "docs" / "reference" / "api.md").read_text()
    rows = re.findall(r"^\| `(mmvqa\S*)` \|(.*)", page, re.M)
    for module, listed in rows:
        for name in re.findall(r"`(\w+)`", listed):
            value = getattr(import_module(module), name)
            parts = [(f"{module}:{name}", value)]
            if inspect.isclass(value):
                parts += [(f"{module}:{name}.{key}", member) for key, member in members(value)]
            found |= {key: parameters(part) for key, part in parts}
    return found


def registered():
    found = []
    for name in registry.__all__:
        table = getattr(registry, name)
        table.import_from_location()
        found += [
            f"{name}:{k}" for k, v in table.module_dict.items() if v.__module__[:6] == "mmvqa."
        ]
    return sorted(found)


def flags():
    """Return each command's flags, and its positional arguments by their places."""
    actions = build_parser()._actions
    (commands,) = (a.choices for a in actions if isinstance(a, argparse._SubParsersAction))
    found = {}
    for command, parser in {"": build_parser(), **commands}.items():
        positional = [action for action in parser._actions if not action.option_strings]
        for action in parser._actions if command else actions[:-1]:
            for flag in action.option_strings or [f"#{positional.index(action)}"]:
                found[f"mmvqa {command} {flag}"] = dict(
                    nargs=action.nargs,
                    required=action.required,
                    default=None if action.default is None else str(action.default),
                    choices=action.choices and list(action.choices),
                )
    return found


def routes():
    """Return the service's routes, with the fields of what they take and give."""
    found = {}
    for by_id in (False, True):
        app = FastAPI()
        gate = SimpleNamespace(limits=Limits())
        app.include_router(api_routes(SimpleNamespace(by_id=by_id, gate=gate)))
        spec = app.openapi()
        for path, methods in spec["paths"].items():
            found |= {f"{m} {path}": dict(fields=sorted(methods[m]["responses"])) for m in methods}
        for name, schema in spec["components"]["schemas"].items():
            if "ValidationError" not in name:
                found[name] = dict(fields=[*schema["properties"]], needs=schema.get("required", []))
    return found


def files():
    """Return the configs, with the bases that users inherit from, and the scripts."""
    found = [*ROOT.glob("configs/**/*.py"), *ROOT.glob("tools/[!_]*.*")]
    return sorted(path.relative_to(ROOT).as_posix() for path in found)


if __name__ == "__main__":
    parts = {part.__name__: part() for part in (names, flags, routes, registered, files)}
    blocks = []
    for part, entries in parts.items():  # One entry to a line.
        single = [{k: v} for k, v in entries.items()] if isinstance(entries, dict) else None
        lines = [json.dumps(entry)[1:-1] for entry in single or ([name] for name in entries)]
        opening, closing = "{}" if single else "[]"
        blocks.append(f'"{part}": {opening}\n  ' + ",\n  ".join(lines) + f"\n{closing}")
    print("{\n" + ",\n".join(blocks) + "\n}")
