"""Encoders whose vectors can be worked out by hand, and videos of plain colours for them."""

import re
import zlib

import numpy as np
import torch

from mmvqa.evidence.tracks import siglip_scale
from mmvqa.models.pretrained import ImageTextMatcher
from tests.videos import write_video

COLOURS = dict(
    red=(220, 20, 20),
    green=(20, 220, 20),
    blue=(20, 20, 220),
    white=(240, 240, 240),
    black=(0, 0, 0),
)
SIGLIP = siglip_scale(115.5, -12.9)
_EMPTY = {"the", "a", "is", "what", "in", "of", "where"}


def frame_vector(colour):
    return np.eye(len(COLOURS) + 1, dtype=np.float32)[list(COLOURS).index(colour)]


def text_vector(text):
    """Its similarity to each colour that it names is 0.12, as a good match's is for SigLIP."""
    named = 0.12 * np.array([colour in text for colour in COLOURS])
    return np.append(named, np.sqrt(1 - named @ named)).astype(np.float32)


def sentence_vector(text):
    words = set(re.findall(r"\w+", text.lower())) - _EMPTY
    return np.bincount([zlib.crc32(word.encode()) % 509 for word in words or [""]], minlength=509)


def colour_of(pixels):
    return min(COLOURS, key=lambda name: np.abs(pixels.mean((0, 1)) - COLOURS[name]).sum())


def use_colours(monkeypatch):
    """Have any image-text model see colours, and any sentence encoder count words.

    Return a list that gets the colour of each frame that is embedded.
    """
    seen = []

    def embed_frames(self, frames):
        seen.extend(colours := [colour_of(frame.pixels) for frame in frames])
        return np.array(list(map(frame_vector, colours)))

    def embed_texts(self, texts):
        return torch.tensor(
            np.array([*map(text_vector if self.reads_images else sentence_vector, texts)])
        )

    monkeypatch.setattr(ImageTextMatcher, "embed_frames", embed_frames)
    monkeypatch.setattr(ImageTextMatcher, "_embed_texts", embed_texts)
    monkeypatch.setattr("mmvqa.models.pretrained.matcher.siglip_scale", lambda *_: SIGLIP)
    return seen


def write_colours(path, *scenes, fps=2):
    """Each scene is a colour and its seconds."""
    colours = [COLOURS[name] for name, seconds in scenes for _ in range(round(seconds * fps))]
    colours += colours[-1:]  # The last frame is shown for an instant.
    frames = np.tile(np.array(colours, np.uint8)[:, None, None], (1, 16, 16, 1))
    stamps = range(0, len(frames) * 100 // fps, 100 // fps)
    return write_video(path, frames, stamps=stamps, preset="ultrafast")
