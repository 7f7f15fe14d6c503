"""Which column holds which field."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.annotations.layouts import USUAL_COLUMNS, Layout
from mmvqa.io.annotations.settings import Settings, how_to_name_column
from mmvqa.io.tables.table import Table, column_key
from mmvqa.io.video_finder import could_be_one_video
from mmvqa.messages import quoted

REQUIRED = ("video", "question")
_GROUPINGS = ("task", "pair", "source")

# These see a column's name as its words, with a space after each.
_LOOKS_LIKE = {
    "answer": re.compile(
        r"(?!.*\b(?:type|format|by|count|num|is|time|source) )"
        r".*(?:answers?|correct|truth|solution) .*"
        r"|(?:a|ans|gt|gold) "
        r"|(?:(?:gt|gold|true) ?)?(?:label|target|response)s? (?:(?:id|idx|index) )?"
    ),
    "options": re.compile(
        r"(?!.*\b(?:is|num|number|count|multiple|type|correct|right|true) )"
        r".*\b(?:(?:option|choice|candidate|distractor|alternative|opt)[a-hs]?"
        r"|(?:wrong|incorrect|false) ?answers?) .*"
    ),
}
# Beside one answer, several of these can only be what it is chosen from.
_NUMBERED_ANSWER = re.compile(r"ans(?:wer)?(?:\d+|[a-h])")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


def column_names(name: str, layout: Layout, settings: Settings) -> Sequence[str]:
    """Return the columns that may hold a field, in order of preference."""
    if name in settings.columns:
        return [settings.columns[name]] if settings.columns[name] else []
    if settings.columns.get(name.partition("_")[0]) == "":  # No window, so neither of its ends.
        return []
    # A grouping may share its column with another field, as with the type.
    named = [column for field, column in settings.columns.items() if field not in _GROUPINGS]
    taken = set() if name in _GROUPINGS else set(map(column_key, named))
    names = layout.columns.get(name, USUAL_COLUMNS[name])
    return [column for column in names if column_key(column) not in taken]


@dataclass
class Columns:
    """A table, read under a layout and the user's settings."""

    table: Table
    layout: Layout
    settings: Settings

    def find(self, name: str) -> str | None:
        """Return the key of the column that holds a field, if there is one."""
        names = column_names(name, self.layout, self.settings)
        chosen = name in self.settings.columns or name in self.layout.columns
        keys = map(self.table.key_of if chosen else self._usual_key, names)
        if (key := next(filter(None, keys), None)) is None and self.settings.columns.get(name):
            raise no_column(self.table.path, [name], self.table.header.values(), self.settings)
        return key

    def _usual_key(self, name: str) -> str | None:
        return self.table.first(column_key(name))

    def several(self, name: str) -> list[str]:
        """Return the keys of the columns that the user listed for one field, if there is a list."""
        given = self.settings.columns.get(name, "")
        if "," not in given or self.table.key_of(given):
            return []
        keys = [self.table.key_of(column.strip()) for column in given.split(",")]
        if None in keys:
            raise no_column(self.table.path, [name], self.table.header.values(), self.settings)
        return list(filter(None, keys))

    def is_absent(self, name: str) -> bool:
        """Say whether the user said that the file lacks a field."""
        return self.settings.columns.get(name) == ""

    def refuse_two_videos(self, usual: Sequence[str] = ()) -> None:
        """Stop if two columns, or two of ``usual``, could be the video, and they differ."""
        if not usual and ("video" in self.settings.columns or "video" in self.layout.columns):
            return
        table, usual = self.table, usual or column_names("video", self.layout, self.settings)
        keys = filter(None, map(self._usual_key, usual))
        names = [name for key in keys for name in table.spellings(key)]
        if len(names) < 2:
            return
        first, *others = (table.written(name) for name in names)
        for name, other in zip(names[1:], others, strict=True):
            for pair in dict.fromkeys(zip(first, other, strict=True)):
                if all(pair) and not could_be_one_video(*pair):
                    raise UserError(
                        f"{table.path}: the video could be in {quoted(names[0])} "
                        f"({quoted(pair[0])}) or in {quoted(name)} ({quoted(pair[1])}). Say which "
                        f"with {how_to_name_column('video', name)}, or with the other's name."
                    )

    def lookalikes(self, name: str) -> list[str]:
        """Return the unread columns that look like this field: the answer or the options."""
        table, looks = self.table, _LOOKS_LIKE[name].fullmatch
        if name in self.settings.columns:
            return []
        unused = [
            column for column in table.unused() if not table.is_blank(table.key_of(column) or "")
        ]
        numbered = [column for column in unused if _NUMBERED_ANSWER.fullmatch(column_key(column))]
        names = [
            column for column in unused if looks(" ".join(_WORD.findall(column)).lower() + " ")
        ]
        names = [column for column in names if column not in numbered]
        return names + (numbered if name == "answer" or len(numbered) > 1 else [])

    def refuse_leftovers(self, name: str) -> None:
        """Stop if there are such columns."""
        if names := self.lookalikes(name):
            # Columns that differ by a number or a letter belong together.
            stems = [re.sub(r"(\d+|.)$", "", column) for column in names]
            alike = [column for column, stem in zip(names, stems, strict=True) if stem == stems[0]]
            raise UserError(
                f"{self.table.path}: {', '.join(map(quoted, names[:10]))} may hold the {name}, but "
                f"would not be read. If so, add {how_to_name_column(name, ','.join(alike))}. "
                f"If the file has no {name}, add --column {name}="
            )


def no_column(
    path: Path, lacking: Sequence[str], found: Iterable[str], settings: Settings
) -> UserError:
    names = [quoted(name) for name in found]
    shown = ", ".join(names[:15]) + ", ..." * (len(names) > 15)
    first, *others = lacking
    return UserError(
        f"{path} has no {quoted(settings.columns.get(first, first))} column "
        f"(found: {shown or 'nothing'}). Name the columns in a header row, or say which one "
        f"holds the {first} with {how_to_name_column(first)}."
        + "".join(f" Likewise for the {name}." for name in others)
    )
