"""Drawing a script, and encoding it as an MP4."""

from collections.abc import Callable
from typing import BinaryIO

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from mmvqa.datasets.planted.script import NUM_CLIPS, SECONDS_PER_CLIP, Event, Script

SIZE = 64
FRAMES_PER_CLIP = 3
_RADIUS = 9
_PIXELS_PER_STEP = 6
_LOG_SCALE_PER_STEP = 0.12

_STAGE = (160, 160, 160)
_SKY_AND_GROUND = {
    "beach": ((96, 160, 224), (224, 224, 160)),
    "forest": ((160, 224, 160), (32, 96, 32)),
    "snow": ((160, 160, 224), (224, 224, 224)),
    "desert": ((224, 160, 96), (160, 96, 32)),
    "night": ((32, 32, 96), (32, 32, 32)),
    "sea": ((160, 224, 224), (32, 96, 160)),
    "sunset": ((224, 96, 160), (96, 32, 96)),
    "city": ((224, 160, 160), (96, 96, 96)),
}
# A colour, and a function of (x, y) that is below 1 inside the shape.
_SHAPES: dict[str, tuple[tuple[int, int, int], Callable[..., np.ndarray]]] = {
    "red circle": ((224, 32, 32), np.hypot),
    "green square": ((32, 224, 32), lambda x, y: 1.15 * np.maximum(abs(x), abs(y))),
    "blue triangle": ((32, 32, 224), lambda x, y: 1.3 * np.maximum(y, 0.87 * abs(x) - 0.5 * y)),
    "yellow diamond": ((224, 224, 32), lambda x, y: 0.8 * (abs(x) + abs(y))),
}


def _draw(event: Event, frames: np.ndarray) -> None:
    """Paint the event on its own frames. Its path is centred, so that it stays in view."""
    path = np.repeat(event.steps / FRAMES_PER_CLIP, FRAMES_PER_CLIP, 0).cumsum(0)
    path -= (path.max(0) + path.min(0)) / 2
    x, y, size, aspect = path.astype(np.float32).T[:, :, None, None]
    grid = np.arange(SIZE, dtype=np.float32) - (SIZE - 1) / 2
    width = _RADIUS * np.exp(_LOG_SCALE_PER_STEP * (size + aspect))
    height = _RADIUS * np.exp(_LOG_SCALE_PER_STEP * (size - aspect))
    color, outline = _SHAPES[event.subject]
    distance = outline(
        (grid - _PIXELS_PER_STEP * x) / width, (grid[:, None] - _PIXELS_PER_STEP * y) / height
    )
    cover = np.clip((1 - distance) * _RADIUS + 0.5, 0, 1)
    inside = cover > 0
    frames[inside] = frames[inside] + cover[inside][:, None] * (np.array(color) - frames[inside])


def render(script: Script) -> np.ndarray:
    """Return the uint8 RGB frames ``[T, SIZE, SIZE, 3]``."""
    frames = np.empty((NUM_CLIPS * FRAMES_PER_CLIP, SIZE, SIZE, 3), np.uint8)
    horizon = 2 * round(script.horizon * SIZE / 2)
    frames[0, :horizon], frames[0, horizon:] = _SKY_AND_GROUND[script.scene]
    frames[1:] = frames[0]
    for event in script.events:
        event_frames = frames[event.start * FRAMES_PER_CLIP : event.end * FRAMES_PER_CLIP]
        if not script.scene_inside:
            event_frames[:] = np.full((SIZE, SIZE, 3), _STAGE, np.uint8)
        _draw(event, event_frames)
    return frames


def encode(frames: np.ndarray, file: BinaryIO) -> None:
    reformatter = VideoReformatter()
    with av.open(file, "w", format="mp4") as container:
        rate = round(FRAMES_PER_CLIP / SECONDS_PER_CLIP)
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "18"})
        stream.width = stream.height = SIZE
        stream.thread_count = 1
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            container.mux(stream.encode(reformatter.reformat(frame, format="yuv420p", threads=1)))
        container.mux(stream.encode())
