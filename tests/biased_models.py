"""Videos whose answer can be read from their pixels, and functions with one bias each."""

import json

import numpy as np

from tests.videos import write_video

COLOURS = {"red": (230, 20, 20), "green": (20, 230, 20), "blue": (20, 20, 230)}
COLOURS["white"] = (230, 230, 230)
NAMES = list(COLOURS)


def colour_of(patch):
    return NAMES[np.abs(np.array([*COLOURS.values()]) - patch.mean((0, 1))).sum(1).argmin()]


def write_clips(folder):
    """Write a video for each scene, first ball and last ball. Between the two there is none."""
    folder.mkdir(exist_ok=True)
    for scene, first, last in np.ndindex(4, 4, 4):
        frames = np.empty((8, 64, 64, 3), np.uint8)
        frames[:] = COLOURS[NAMES[scene]]
        frames[0, :16, :16], frames[-1, :16, :16] = COLOURS[NAMES[first]], COLOURS[NAMES[last]]
        write_video(folder / f"{scene}{first}{last}.mp4", frames)
    return folder


def write_questions(path, clips, count, seed=0, agreement=0.0, options=True):
    """Ask for the last ball's colour. The scene has that colour by `agreement`, or else any."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        scene, first, last = rng.integers(4, size=3)
        scene = last if rng.random() < agreement else scene
        video = path.with_name(f"{path.stem}{number}.mp4")
        video.symlink_to(clips / f"{scene}{first}{last}.mp4")
        row = dict(video=video.name, question="what colour is the ball in the end?")
        row |= dict(options=rng.permutation(NAMES).tolist()) if options else {}
        rows.append(row | dict(answer=NAMES[last]))
    path.write_text(json.dumps(rows))
    return path


def perfect(frames, question, options):
    return colour_of(frames[-1, :12, :12])


def blind(frames, question, options):
    return "red"


def scene_following(frames, question, options):
    return colour_of(frames[:, 32:].mean(0))


def first_frame_only(frames, question, options):
    return colour_of(frames[0, :12, :12])


def always_a(frames, question, options):
    return "A"
