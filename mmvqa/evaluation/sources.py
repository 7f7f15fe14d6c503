"""Which videos share a source, as a clip and its reversed copy do. They count as one."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations, pairwise
from typing import Any, Literal

from scipy.cluster.hierarchy import DisjointSet

from mmvqa.io.records import Record

MAX_COPIES = 8
"""What more videos than this have in common is a stock question or picture."""

_Text = tuple[str, ...]
_MAX_GROUP = 32
_LUCK = 0.01
_WORDS_OF_A_LANGUAGE = 100_000
_SHARE_OF_TEXTS = 0.25
# Shorter options, such as "nod head", are dealt out from a pool.
_WORDS_OF_AN_OPTION = 5


@dataclass(frozen=True)
class Likeness:
    """Two videos, what they have in common, and what share of it that is.

    Attributes:
        sure: Whether it is too much for videos that merely show the same kind of thing.
        text: A question or an option that both have.
    """

    first: str
    second: str
    by: Literal["name", "frames", "questions", "options"]
    share: float = 1.0
    sure: bool = True
    text: str | None = None


class _Texts:
    """The questions, or the options, of some videos."""

    def __init__(self) -> None:
        self.videos: dict[_Text, set[str]] = defaultdict(set)

    @cached_property
    def _counts(self) -> tuple[Counter[Any], Counter[str], int]:
        pairs = Counter(pair for text in self.videos for pair in set(pairwise(("", *text, ""))))
        words = Counter(word for text in self.videos for word in {"", *text})
        return pairs, words, words.total()

    def surprise(self, text: _Text) -> float:
        """Return minus the log of a text's probability, by the other texts' pairs of words."""
        (pairs, words, total), nats = self._counts, 0.0
        for first, second in set(pairwise(("", *text, ""))):
            alone = (words[second] - 1) / total or 1 / _WORDS_OF_A_LANGUAGE
            nats -= math.log((pairs[first, second] - 1 + alone) / words[first])
        return nats


def _unlikely_pairs(
    holders: Mapping[Any, set[str]], surprise: Callable[[Any], float], most: int
) -> Iterator[tuple[str, str, list[Any], float]]:
    """Yield two videos, the rare texts that both have, and the share of their texts in common."""
    sizes = Counter(video for videos in holders.values() for video in videos)
    shared, draws = defaultdict(list), math.log(sizes.total() or 1)
    for text, videos in holders.items():
        for pair in combinations(sorted(videos), 2) if len(videos) <= most else ():
            shared[pair].append(text)
    for (first, second), texts in shared.items():
        if (share := len(texts) / max(sizes[first], sizes[second])) >= _SHARE_OF_TEXTS:
            rare = {text: nats for text in texts if (nats := surprise(text) - draws) > 0}
            if sum(rare.values()) > -math.log(_LUCK):
                yield first, second, sorted(rare, key=lambda text: (-rare[text], text)), share


def _alike_in_text(records: Sequence[Record]) -> list[Likeness]:
    """Return the videos that have more questions, or long options, in common than luck explains."""
    split = cache(lambda text: tuple(re.findall(r"\w+", text.casefold())))
    questions, options = _Texts(), _Texts()
    asked: dict[tuple[_Text, ...], set[str]] = defaultdict(set)
    written: dict[_Text, str] = {}
    for record in records:
        question, choices = split(record.question), sorted(set(map(split, record.options or ())))
        asked[question, *choices].add(record.video)
        questions.videos[question].add(record.video)
        for choice in choices:
            options.videos[choice].add(record.video)
        written |= {split(text): text for text in (record.question, *(record.options or ()))}
    count = len({record.video for record in records})
    most = min(MAX_COPIES, count // 10)

    def surprise(texts: _Texts, text: _Text) -> float:
        holders = len(texts.videos[text])
        return texts.surprise(text) if holders <= most else math.log(count / holders)

    def of_whole(item: tuple[_Text, ...]) -> float:
        return surprise(questions, item[0]) + sum(surprise(options, text) for text in item[1:])

    def of_option(text: _Text) -> float:
        return options.surprise(text) * (len(text) >= _WORDS_OF_AN_OPTION)

    found = []
    for first, second, rare, share in _unlikely_pairs(asked, of_whole, most):
        sure = share > 0.5 and (len(rare) > 1 or len(rare[0]) > 1)  # Not just one open question.
        found.append(Likeness(first, second, "questions", share, sure, written[rare[0][0]]))
    for first, second, rare, share in _unlikely_pairs(options.videos, of_option, most):
        if len(rare) > 1:
            found.append(Likeness(first, second, "options", share, False, written[rare[0]]))
    return found


def _alike_in_name(records: Iterable[Record]) -> list[Likeness]:
    """Return pairs that join all the videos of each source that the annotations name."""
    videos: dict[str, set[str]] = defaultdict(set)
    named = {(record.source, record.video) for record in records}
    has_source = {video for source, video in named if source}
    for source, video in named:
        if source or video not in has_source:
            videos[source or video].add(video)
    return [
        Likeness(*pair, "name")
        for name in sorted(videos)
        for pair in pairwise(sorted(videos[name]))
    ]


def likenesses(records: Sequence[Record]) -> list[Likeness]:
    """Return the pairs of videos that the annotations alone show to share a source."""
    return _alike_in_name(records) + _alike_in_text(records)


def group(records: Sequence[Record], pairs: Iterable[Likeness]) -> dict[str, str]:
    """Return the first video of each video's group. Only a named source can make a large group."""
    groups = DisjointSet(record.video for record in records)
    order = sorted(pairs, key=lambda o: (o.by != "name", -o.share, o.first, o.second))
    for likeness in order:
        pair = likeness.first, likeness.second
        if all(video in groups for video in pair) and (
            likeness.by == "name" or sum(map(groups.subset_size, pair)) <= _MAX_GROUP
        ):
            groups.merge(*pair)
    return {
        video: first for videos in groups.subsets() for first in [min(videos)] for video in videos
    }


def grouped_as(records: Sequence[Record], firsts: Mapping[str, str]) -> list[Record]:
    """Return the records with their group as their ``source``. A video on its own has none."""
    sizes = Counter(firsts.values())
    sources = {video: first for video, first in firsts.items() if sizes[first] > 1}
    pairs = ((record, sources.get(record.video)) for record in records)
    return [r if r.source == source else replace(r, source=source) for r, source in pairs]


def with_sources(records: Sequence[Record], more: Iterable[Likeness] = ()) -> list[Record]:
    """Return the records with one ``source`` for all the videos that share one."""
    return grouped_as(records, group(records, [*likenesses(records), *more]))


def source_of(record: Record) -> str:
    """Return the unit of evidence, of a record that ``with_sources`` gave."""
    return record.source or record.video
