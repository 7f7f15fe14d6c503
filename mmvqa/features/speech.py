"""What is said in a video, through Whisper and the cache."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.features.sentences import Sentence, has_a_word, sentences
from mmvqa.features.voice_activity import Sound, possible_speech
from mmvqa.io.cache.store import (
    cache_root,
    digest,
    is_writable,
    read_entry,
    share_work,
    tidy,
    write_entry,
)
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.subtitles import Cue
from mmvqa.io.video.audio import has_sound, read_sound, stated_length
from mmvqa.models.pretrained.hub import hub_name, pinned_revision, weights_key
from mmvqa.models.pretrained.whisper import STEPS_A_SECOND, WINDOW, Whisper
from mmvqa.progress import progress

SPEECH_MODEL = "openai/whisper-small"

# Raise it with any change that gives other cues: here, or in what hears and splits them.
_METHOD = 1
# In steps: the longest last piece of a sentence, and the least sound that is heard on its own.
_LAST_PIECE, _WORTH_HEARING = 40, 50
# In steps: a sentence that ends this near to a window's end may go on after it.
_EDGE = 100


class _Transcript(NamedTuple):
    """The cues so far, and the step of the video to go on from, which is None at the end."""

    cues: list[Cue]
    resume_at: int | None


def _load(entry: Path) -> _Transcript:
    if (arrays := read_entry(entry)) is None:
        return _Transcript([], 0)
    cues, resume_at = json.loads(arrays["json"].tobytes())
    return _Transcript([Cue(*cue) for cue in cues], resume_at)


def _save(entry: Path, transcript: _Transcript) -> None:
    with suppress(UserError):  # The cache may be read-only.
        write_entry(entry, {"json": np.frombuffer(json.dumps(transcript).encode(), np.uint8)})


def _settled(said: list[Sentence], window: Sound, is_last: bool) -> tuple[list[Sentence], int]:
    """Return the sentences that are surely whole, and the step at which to start the next window.

    It starts right after them, since Whisper sometimes stops early.
    """
    size = len(window.steps)
    if not said:  # It can overlook a few words in much music, so these get a second chance.
        return [], size if is_last and size <= WINDOW // 2 else size // 2
    limit = size
    if not is_last and said[-1].last >= size - _EDGE:
        if len(said) == 1 and said[0].first > _EDGE:
            return [], said[0].first - _EDGE // 2
        if len(said) > 1:
            said, limit = said[:-1], said[-1].first
    after = min(said[-1].last + 1, size)
    loudness = window.samples[after : min(after + _LAST_PIECE, limit)].std(1)
    quietest = after + (int(loudness.argmin()) if len(loudness) else 0)
    return said, size if is_last and size - quietest < _WORTH_HEARING else quietest


class Transcriber:
    """Turns speech into cues of about a sentence each. Other sound gives none.

    Args:
        name: A Whisper model's name on the hub, that with ``@revision``, or its folder.
        device: Where it runs. By default, this process's GPU if there is one.
    """

    def __init__(self, name: str = SPEECH_MODEL, device: torch.device | None = None) -> None:
        self._source, self.device = hub_name(name), device
        self.name = self._source["name"]

    @cached_property
    def _revision(self) -> str | None:
        return pinned_revision(**self._source)

    @cached_property
    def key(self) -> str:
        """A name for all that decides the text."""
        return digest(["speech", _METHOD, weights_key(self.name, self._revision)])

    @cached_property
    def _model(self) -> Whisper:
        return Whisper(self.name, self._revision).to(self.device or local_device())

    def cues(self, video: Path) -> list[Cue]:
        """Return what is said, in the order of time, on the clock of the video's frames."""
        if not has_sound(video):
            return []
        entry = cache_root() / "speech" / self.key / f"{fingerprint(video)}.safetensors"
        transcript = _load(entry)

        def complete(name: str = "") -> None:
            nonlocal transcript
            transcript = _load(entry)  # Another process may have got further.
            tidy(entry.parent)
            for transcript in self._continued(video, transcript):  # noqa: B020
                _save(entry, transcript)

        if transcript.resume_at is not None:
            if is_writable():
                share_work(None, [digest(["speech", self.key, entry.stem])], complete)
            else:
                complete()
        return sorted(transcript.cues)

    def _hear(self, waiting: Sound) -> tuple[Sound, list[Sentence]]:
        """Return the next window and its sentences.

        Whisper sometimes gives up after a word. It does better with less to hear.
        """
        for size in (WINDOW, WINDOW // 3):
            window = waiting.part(slice(size))
            pieces = self._model.listen(window.samples)
            said = sentences(pieces, window.steps)
            if said or not has_a_word(pieces, window.steps) or len(window.steps) <= WINDOW // 3:
                break
        return window, said

    def _continued(self, video: Path, so_far: _Transcript) -> Iterator[_Transcript]:
        """Yield the transcript after each window. Silence takes up no room in a window."""
        cues, resume_at = so_far
        if resume_at is None:
            return
        waiting, seconds = Sound.empty(), round(stated_length(video))

        def hear() -> _Transcript:
            nonlocal cues, waiting
            window, said = self._hear(waiting)
            said, used = _settled(said, window, is_last=len(window.steps) == len(waiting.steps))
            cues, waiting = cues + [one.cue for one in said], waiting.part(slice(used, None))
            return _Transcript(cues, int(window.steps[used - 1]) + 1)

        # Decoding from the start is quick, and gives a resumed run the very same samples.
        with (
            closing(read_sound(video)) as blocks,
            progress(f"Seconds heard of {video.name}", seconds, transient=True) as show,
        ):
            for judged, sound in possible_speech(blocks):
                waiting = waiting.then(sound.part(sound.steps >= resume_at))
                while len(waiting.steps) > WINDOW:
                    yield hear()
                show(min(judged // STEPS_A_SECOND, seconds))
            while len(waiting.steps):
                yield hear()
        yield _Transcript(cues, None)
