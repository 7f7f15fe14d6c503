"""A program written against a release keeps working. Never edit a stored list: add a file."""

import json
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from tests.release import surface

# The values of `nargs` that take every command line that this one does.
WIDER = {None: ("?", "+", "*"), "+": ("*",), "?": ("*",)}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def still_takes(old, new):
    """Say whether every call that the old parameters took means the same to the new ones."""
    by_place = [p for p in old if not p.startswith("*")]
    added = [p for p in new if p not in old and f"* {p}" not in old]
    relaxed = {p.partition("=")[0] for p in new}  # A parameter may gain a default.
    return (
        len(new) >= len(by_place)
        and all(p in (q, q.partition("=")[0]) for p, q in zip(by_place, new, strict=False))
        and all(p in new or p.removeprefix("* ") in new or p in relaxed for p in old)
        and all("=" in p or (p.startswith("*") and p[1] != " ") for p in added)
    )


@pytest.mark.parametrize(
    ("new", "fine"),
    [
        ("a, b=1, * c=2", True),
        ("a=0, b=1, d=4, c=2, **more", True),
        ("a, * c=2", False),
        ("b=1, a, * c=2", False),
        ("a, b=0, * c=2", False),
        ("a, * b=1, * c=2", False),
        ("a, b=1, * see=2", False),
        ("a, b=1, * c=2, * d", False),
    ],
)
def test_which_changes_of_parameters_are_breaks(new, fine):
    assert still_takes(["a", "b=1", "* c=2"], new.split(", ")) is fine


def test_every_name_is_in_its_module_and_takes_its_parameters(released):
    broken = []
    for key, old in released["names"].items():
        module, _, name = key.partition(":")
        try:
            value = reduce(getattr, name.split("."), import_module(module))
        except (AttributeError, ImportError):
            broken.append(f"{key} is gone")
            continue
        new = surface.parameters(value)
        if old is not None and not (new is not None and still_takes(old, new)):
            broken.append(f"{key} took {old}, and takes {new}")
    assert broken == []


def test_every_command_line_still_parses_to_the_same(released):
    now = surface.flags()
    for key, old in released["flags"].items():
        assert key in now
        new = now[key]
        assert new["nargs"] in (old["nargs"], *WIDER.get(old["nargs"], ())), key
        assert old["required"] or new["default"] == old["default"], key
        assert new["choices"] is None or set(old["choices"] or "?") <= set(new["choices"]), key
    commands = {key.split(" ")[1] for key in released["flags"]}
    needed = {key for key, flag in now.items() if flag["required"]}
    allowed = {key for key, flag in released["flags"].items() if flag["required"]}
    assert {key for key in needed if key.split(" ")[1] in commands} <= allowed


def test_every_route_takes_and_gives_its_fields(released):
    now = surface.routes()
    for name, old in released.get("routes", {}).items():
        assert set(old["fields"]) <= set(now[name]["fields"]), name
        if name.startswith("Questions"):  # A request may not need more than it did.
            assert set(now[name]["needs"]) <= set(old["needs"]), name


def test_every_registered_name_config_and_script_is_there(released):
    assert set(released["registered"]) - set(surface.registered()) == set()
    assert set(released["files"]) - set(surface.files()) == set()


def test_the_launcher_keeps_its_module():
    command = [sys.executable, "-m", "mmvqa.cli.launch", "train"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("usage: dist_train.sh")
