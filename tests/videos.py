"""Generated videos in which each frame shows its own index."""

from fractions import Fraction

import av
import numpy as np

BITS = 8


def numbered_frame(index, width=128, height=48):
    """White bars for the index's set bits in the top half; a red bottom half."""
    frame = np.zeros((height, width, 3), np.uint8)
    frame[height // 2 :, :, 0] = 200
    for bit in range(BITS):
        if index >> bit & 1:
            frame[: height // 2, bit * width // BITS : (bit + 1) * width // BITS] = 255
    return frame


def frame_number(frame):
    height, width, _ = frame.shape
    red, green, blue = frame[3 * height // 4, width // 2]
    assert red > 140 and green < 70 and blue < 70, "not upright RGB"
    columns = (2 * np.arange(BITS) + 1) * width // (2 * BITS)
    return sum(int(frame[height // 4, x, 1] > 127) << bit for bit, x in enumerate(columns))


def write_video(
    path, frames, codec="libx264", pix_fmt="yuv420p", stamps=None, rotation=0, **options
):
    """Encode at 25 frames a second, or at the given stamps in hundredths of a second."""
    frames = [np.ascontiguousarray(np.rot90(frame, -rotation // 90)) for frame in frames]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.thread_count = pix_fmt, 1
        stream.codec_context.time_base = Fraction(1, 100 if stamps else 25)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=pix_fmt, threads=1)
            frame.pts = stamps[index] if stamps else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered(path, count=60, size=(128, 48), **settings):
    return write_video(path, [numbered_frame(i, *size) for i in range(count)], **settings)


def trim_by_copy(source, path, first):
    """Cut as `ffmpeg -ss -c copy` does: keep the packets, and hide frames by an edit list."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.dts is not None:
                shift = round(first / 25 / packet.time_base)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                packet.stream = stream
                new.mux(packet)
    return path
