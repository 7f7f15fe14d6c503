"""Write an index of a fixture's clip: python -m tests.release.write_index tests/fixtures/formatN"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from mmvqa.evidence.tracks import IMAGES
from mmvqa.features.index import FrameIndex, text_track
from mmvqa.io.subtitles import Cue
from mmvqa.models.pretrained import ImageTextMatcher

CUES = [Cue(0, 1, "hello"), Cue(2, 3, "a longer line")]


class Encoder:
    """Has the key of a hub model. A frame's vector is its mean colour, and a text's its length."""

    key, scale = ImageTextMatcher._key(dict(name="lab/model", revision="0" * 40)), IMAGES

    def require_images(self):
        pass

    def embed_frames(self, frames):
        return np.array([frame.pixels.mean((0, 1)) / 255 for frame in frames])

    def embed_together(self, texts):
        return np.array([[len(text)] for text in texts])


def tracks(folder):
    return FrameIndex(Encoder()).track(folder / "clip.mp4"), text_track(Encoder(), CUES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MMVQA_CACHE"] = cache
        tracks(fixtures := Path(sys.argv[1]))
        shutil.copytree(next(Path(cache).glob("v*/index")), fixtures / "index")
