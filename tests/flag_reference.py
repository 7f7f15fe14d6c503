"""The page of commands and flags, made from the parsers.

``python -m tests.flag_reference`` writes it, and ``tests/test_docs.py`` fails while it is stale.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmvqa.cli import build_parser

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "commands.md"
REGENERATE = "python -m tests.flag_reference"
COMMON = "common arguments"
INTRODUCTION = f"""\
<!-- Generated from the parsers by `{REGENERATE}`. Do not edit. -->

# Commands

Most also take [shared arguments](#shared-arguments), and `mmvqa COMMAND --help` lists them all.
A mistake in the input ends a command with `error:`, a short message and exit status 2."""


def values(action: argparse.Action) -> str:
    """Return what an argument takes, such as ``FILE...``, or nothing for a switch."""
    if action.nargs == 0:
        return ""
    if isinstance(action.metavar, tuple):
        return " ".join(action.metavar)
    choices = "|".join(map(str, action.choices or ()))
    name = choices or (action.metavar or action.dest).upper()
    if action.nargs in ("+", "*"):
        name += "..."
    is_optional = action.nargs in ("?", "*") or not (action.option_strings or action.required)
    return f"[{name}]" if is_optional else name


def signature(action: argparse.Action) -> str:
    if not action.option_strings:
        return values(action).strip("[]")
    return f"{', '.join(action.option_strings)} {values(action)}".strip()


def entry(action: argparse.Action) -> str:
    """Return an argument and its help as Markdown, with its default if the help lacks that."""
    text = (action.help or "") % vars(action)
    default = action.default
    has_default = action.nargs != 0 and default not in (None, "", [], (), {}, argparse.SUPPRESS)
    if has_default and "default" not in text:
        shown = " ".join(map(str, default)) if isinstance(default, list | tuple) else default
        text = f"{text} (default: {shown})".strip()
    # Outside code spans, Markdown would read these two as emphasis and as a tag.
    text = re.sub(r"(`[^`]*`)|([*<])", lambda match: match[1] or f"\\{match[2]}", text)
    return f"`{signature(action)}`: {text}".removesuffix(": ")


def entries(parser: argparse.ArgumentParser) -> Iterator[tuple[str, str]]:
    """Yield the title of each visible argument's group, and its entry."""
    for group in parser._action_groups:
        is_untitled = group in (parser._positionals, parser._optionals)
        for action in group._group_actions:
            if action.help != argparse.SUPPRESS and action.dest != "help":
                yield COMMON if is_untitled else str(group.title), entry(action)


def usage(name: str, parser: argparse.ArgumentParser) -> str:
    positional = [values(action) for action in parser._actions if not action.option_strings]
    required = [signature(a) for a in parser._actions if a.option_strings and a.required]
    return " ".join(["mmvqa", name, *positional, *required])


def listed(commands: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in commands)


def render(parser: argparse.ArgumentParser) -> str:
    """Return the page: a section for each command, and then one for each shared group."""
    (commands,) = (a.choices for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    users: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, command in commands.items():
        for key in entries(command):
            users[key].append(name)
    shared: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for (title, text), names in users.items():
        if len(names) > 1:
            shared[title][text] = names

    blocks = [INTRODUCTION]
    for name, command in commands.items():
        keys = list(entries(command))
        blocks += [f"## {name}", f"`{usage(name, command)}`", command.description]
        blocks.append("\n".join(f"- {key[1]}" for key in keys if len(users[key]) == 1))

    blocks.append("## Shared arguments")
    notes = {g.title: g.description for c in commands.values() for g in c._action_groups}
    for title, group in shared.items():
        blocks += [f"### {title[0].upper()}{title[1:]}", notes.get(title) or ""]
        by_users = defaultdict(list)
        for text, names in group.items():
            by_users[listed(names)].append(f"- {text}")
        for heading, lines in by_users.items():
            blocks += [f"For {heading}:", "\n".join(lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(build_parser()), encoding="utf-8")
