"""Generated videos with sound."""

from fractions import Fraction

import av
import numpy as np

from tests.videos import numbered_frame


def beeps(seconds, starts, rate=16_000, length=0.2, pitch=1000):
    time = np.arange(round(seconds * rate)) / rate
    is_on = sum((time >= start) & (time < start + length) for start in starts)
    return (0.5 * np.sin(2 * np.pi * pitch * time) * is_on).astype(np.float32)


def onsets(samples, rate=16_000):
    """The seconds at which a sound starts after a silence."""
    loud = np.flatnonzero(np.abs(samples.reshape(len(samples), -1)).max(1) > 0.05)
    return (loud[np.diff(loud, prepend=-rate) > rate / 10] / rate).tolist()


def write_with_sound(
    path,
    parts,
    rate=16_000,
    layout="mono",
    codec="aac",
    frames=25,
    fps=25,
    first_frame=0,
    other=None,
):
    """`parts` maps a stamp in seconds to its samples. `other` is a first, not default, track."""
    with av.open(str(path), "w") as file:
        picture = file.add_stream("libx264", fps, {"preset": "ultrafast", "bf": "2", "g": "25"})
        picture.width, picture.height, picture.thread_count = 128, 48, 1
        tracks = [parts] if other is None else [{0: other}, parts]
        streams = [file.add_stream(codec, rate, layout=layout) for _ in tracks]
        streams[-1].disposition = av.stream.Disposition.default
        packets = []
        for index in range(frames):
            frame = av.VideoFrame.from_ndarray(numbered_frame(index), "rgb24")
            frame = frame.reformat(format="yuv420p", threads=1)
            frame.pts = round(first_frame * fps) + index
            packets += picture.encode(frame)
        packets += picture.encode()
        for stream, track in zip(streams, tracks, strict=True):
            for stamp, samples in track.items():
                for at in range(0, len(samples), 1024):
                    block = np.repeat(samples[at : at + 1024], stream.layout.nb_channels)
                    frame = av.AudioFrame.from_ndarray(block[None].astype("f"), "flt", layout)
                    frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                    frame.pts = round(stamp * rate) + at
                    packets += stream.encode(frame)
            packets += stream.encode()
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path
