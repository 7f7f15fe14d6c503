"""From the pieces of text that Whisper writes to the sentences that were really said."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from mmvqa.io.subtitles import Cue
from mmvqa.models.pretrained.whisper import STEPS_A_SECOND, Piece

# In seconds: a silence that ends a sentence, the longest that is left whole, and a long word.
_LONG_PAUSE, _LONGEST, _LONGEST_WORD = 2.0, 12.0, 1.0
# In seconds: how long a sentence goes on before and after the steps of its pieces.
_BEFORE, _AFTER = 0.1, 0.4
# Whisper's own probability of "no speech" is no guide: for music, it is as low as for speech.
_LEAST_FOCUS, _LEAST_LOG_PROBABILITY = 0.25, -1.5

_SOUND_LABEL = re.compile(r"\[[^\]]{0,40}\]|\([^)]{0,40}\)|\*[^*]{0,40}\*|[♪♫]|>>")
_STOP = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)[.?!…؟।。\uff01\uff1f][\"'”»」]*$")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces between words.
_WORD_START = re.compile(r"[\s\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


class Sentence(NamedTuple):
    """A cue, and the steps of the window at which its first and last pieces were heard."""

    cue: Cue
    first: int
    last: int


class _Word(NamedTuple):
    """Its text, those of its pieces that are not punctuation, and where it is heard, if known."""

    text: str
    spoken: list[Piece]
    steps: list[int]


def _without_labels(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Drop what names a sound, such as "[Music]"."""
    text = "".join(piece.text for piece in pieces)
    text = _SOUND_LABEL.sub(lambda label: "\0" * len(label[0]), text)
    for piece, end in zip(pieces, accumulate(len(piece.text) for piece in pieces), strict=True):
        yield piece._replace(text=text[end - len(piece.text) : end].replace("\0", ""))


def _word(pieces: Sequence[Piece], times: np.ndarray) -> _Word:
    """Punctuation is heard anywhere in a pause, and a piece without focus anywhere at all."""
    spoken = [piece for piece in pieces if any(map(str.isalnum, piece.text))]
    best = max(spoken, key=lambda piece: piece.focus, default=None)
    steps = []
    if best and best.focus >= _LEAST_FOCUS:
        steps = [p.step for p in spoken if abs(times[p.step] - times[best.step]) <= _LONGEST_WORD]
    return _Word("".join(piece.text for piece in pieces), spoken, steps)


def _words(pieces: Sequence[Piece], times: np.ndarray) -> list[_Word]:
    pieces = [*_without_labels(pieces)]
    starts = {0, *(place for place, piece in enumerate(pieces) if _WORD_START.match(piece.text))}
    return [_word(pieces[a:b], times) for a, b in pairwise(sorted({*starts, len(pieces)}))]


def _at_stops(words: list[_Word]) -> Iterator[list[_Word]]:
    ends = {place for place, word in enumerate(words, 1) if _STOP.search(word.text)}
    return (words[a:b] for a, b in pairwise(sorted({0, *ends, len(words)})))


def _at_pauses(words: list[_Word], times: np.ndarray) -> Iterator[list[_Word]]:
    """Split at each long pause, and then at the longest until the parts are short enough."""
    heard = {place: times[word.steps] for place, word in enumerate(words) if word.steps}
    pauses = {b: heard[b][0] - heard[a][-1] for a, b in pairwise(heard)}
    place = max(pauses, key=pauses.__getitem__, default=0)
    if place and (pauses[place] > _LONG_PAUSE or np.ptp(np.hstack([*heard.values()])) > _LONGEST):
        yield from _at_pauses(words[:place], times)
        yield from _at_pauses(words[place:], times)
    else:
        yield words


def _was_said(words: list[_Word]) -> bool:
    spoken = [piece for word in words for piece in word.spoken]
    return (
        any(word.steps for word in words)
        and fmean(piece.focus for piece in spoken) >= _LEAST_FOCUS
        and fmean(piece.log_probability for piece in spoken) >= _LEAST_LOG_PROBABILITY
    )


def has_a_word(pieces: Sequence[Piece], steps: np.ndarray) -> bool:
    """Say whether anything at all was heard in a window, however doubtful."""
    return any(word.steps for word in _words(pieces, steps / STEPS_A_SECOND))


def sentences(pieces: Sequence[Piece], steps: np.ndarray) -> list[Sentence]:
    """Return what was said in a window whose steps lie at ``steps`` ``[S]`` of the video."""
    times, found = steps / STEPS_A_SECOND, []
    for whole in _at_stops(_words(pieces, times)):
        for words in filter(_was_said, _at_pauses(whole, times)):
            heard = [step for word in words for step in word.steps]
            start, end = (
                max(times[heard[0]] - _BEFORE, 0),
                min(times[heard[-1]] + _AFTER, times[-1]),
            )
            text = " ".join("".join(word.text for word in words).split())
            cue = Cue(round(float(start), 2), round(float(end), 2), text)
            found.append(Sentence(cue, heard[0], heard[-1]))
    return found
