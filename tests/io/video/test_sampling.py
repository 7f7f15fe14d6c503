import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.io.video.sampling import sample_clips


def test_worked_examples():
    assert sample_clips(40, 4).frames.tolist() == [[5], [15], [25], [35]]
    assert sample_clips(40, 2, 4, 2).frames.tolist() == [[7, 9, 11, 13], [27, 29, 31, 33]]
    assert sample_clips(8, 4, 4).frames[[0, -1]].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert sample_clips(2, 1, 4).frames.tolist() == [[0, 1, 1, 1]]
    assert sample_clips(4, 2).times(np.array([0, 0.1, 0.5, 0.6, 1])).tolist() == [
        [0, 0.5],
        [0.5, 1],
    ]


@given(st.integers(1, 300), st.integers(1, 20), st.floats(0, 1, exclude_max=True))
def test_each_frame_lies_in_its_segment_and_the_segments_cover_the_video(total, count, offset):
    clips = sample_clips(total, count, offsets=np.full(count, offset))
    starts, ends = clips.segments.T
    assert ((starts <= clips.frames[:, 0]) & (clips.frames[:, 0] < ends)).all()
    assert {i for start, end in clips.segments for i in range(start, end)} == set(range(total))
