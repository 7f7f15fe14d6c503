"""How a player shows a stream: turned, mirrored and stretched, and on which clock."""

from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

from mmvqa.io.video.packets import container_name

# Scaling to even sizes leaves pixels that are all but square, and an audio codec's delay puts the
# picture a few hundredths of a second behind the sound. Neither can be seen.
_NEARLY_SQUARE, _NEARLY_AT_ONCE = 0.01, 0.1
# As in the ffmpeg program, a clock that leaps this many seconds ahead has started anew.
_LEAP_AHEAD, _LEAP_BACK = 10.0, 0.5


@dataclass(frozen=True)
class Display:
    """What to do to a stream's frames.

    Attributes:
        size: The width and the height in square pixels, before any turn.
        transposed: Whether rows become columns.
        steps: For the rows and the columns after that, -1 if they are reversed and otherwise 1.
        start: The first frame's time on the player's clock, which starts with the first stream.
    """

    size: tuple[int, int]
    transposed: bool
    steps: tuple[int, int]
    start: float

    @classmethod
    def of(
        cls, container: InputContainer, stream: av.VideoStream, first: av.VideoFrame
    ) -> "Display":
        """The first frame decides: a later one may have another size, or no display matrix."""
        aspect = float(stream.sample_aspect_ratio or 1)
        width = round(first.width * aspect) if abs(aspect - 1) > _NEARLY_SQUARE else first.width
        matrix = first.side_data.get("DISPLAYMATRIX")
        # It takes the point (x, y) to (ax + cy, bx + dy). Other angles get the nearest right one.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        transposed = abs(int(b)) > abs(int(a))
        rows, columns = (-1 if entry < 0 else 1 for entry in ((b, c) if transposed else (d, a)))
        start = 0.0
        # An AVI's streams all start at once, whatever their first frames' stamps.
        if container.streams.audio and container_name(container) != "avi":
            start = (first.time or 0) - (container.start_time or 0) / av.time_base
        size = max(width, 1), first.height
        return cls(size, transposed, (rows, columns), start if start > _NEARLY_AT_ONCE else 0.0)

    @property
    def is_mirrored(self) -> bool:
        return (self.steps[0] != self.steps[1]) != self.transposed

    def turn(self, pixels: np.ndarray) -> np.ndarray:
        turned = pixels.swapaxes(0, 1) if self.transposed else pixels
        return turned[:: self.steps[0], :: self.steps[1]]


def is_leap(step: float) -> bool:
    """Say whether a step between two frames' stamps is where two files were joined."""
    return not -_LEAP_BACK < step < _LEAP_AHEAD
