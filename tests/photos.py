"""A video that pans over four free photographs: `python -m tests.photos FILE` writes it."""

import sys

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from tests.videos import write_video

SHOTS = ("rocket", "chelsea", "coffee", "astronaut")
SECONDS = 4


def write_photos(path, shots=SHOTS):
    frames = []
    for name in shots:
        photo = Image.fromarray(getattr(data, name)())
        wide = np.asarray(ImageOps.fit(photo, (560, 320), centering=(0.5, 0.2)))
        frames += [
            wide[:, left : left + 480] for left in np.linspace(0, 80, 25 * SECONDS, dtype=int)
        ]
    return write_video(path, frames, preset="ultrafast")


if __name__ == "__main__":
    write_photos(sys.argv[1])
