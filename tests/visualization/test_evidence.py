import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mmvqa.io import Prediction, Record
from mmvqa.io.predictions import chosen_clips
from mmvqa.io.video.reading import scan_video
from mmvqa.io.video.sampling import sample_clips
from mmvqa.models.heads.selection import select
from mmvqa.models.methods.readout import read_out
from mmvqa.visualization.evidence import clip_frames, draw_strip
from mmvqa.visualization.lettering import font_for, one_line, wrap
from mmvqa.visualization.pictures import Illustrator
from tests.models.tiny import batch, build
from tests.videos import frame_number, write_numbered

TIMES = [(0.0, 1.0), (1.0, 2.0), (2.0, 3.0), (3.0, 4.0)]
FRAMES = [np.full((9, 16, 3), (10 * clip, 0, 90), np.uint8) for clip in range(4)]
FRAME_COLOR, TRUTH_COLOR = (240, 120, 0), (31, 79, 216)


def stretches(picture, color):
    """Return the left and right end of each large patch of exactly this colour."""
    patches = ndimage.find_objects(ndimage.label((np.asarray(picture) == color).all(2))[0])
    return [(x.start, x.stop) for _, x in patches if x.stop - x.start > 50]


@pytest.mark.parametrize("count", [1, 5, 37])
def test_the_frames_are_those_that_the_model_read(count, tmp_path):
    video = write_numbered(tmp_path / "v.mp4", count, stamps=[n * (n + 3) for n in range(count)])
    clips = sample_clips(count, 8)
    frames = clip_frames(video, clips.times(scan_video(video)).tolist())
    assert list(map(frame_number, frames)) == clips.frames[:, 0].tolist()


@pytest.mark.parametrize("scale", [1, 1e-12])
@pytest.mark.parametrize("shift", [-9, 0, 9])
def test_the_marked_clips_are_those_that_the_model_selected(shift, scale):
    model, data = build(), batch([1])
    inputs = model.data_preprocessor(data)["inputs"]
    odds = scale * (torch.tensor([[0.3, -1.0, 2.0, -0.1]]) + shift)
    selection = select(odds, inputs.video.mask, tau=1.0, sample=False)
    (prediction,) = read_out(data["data_samples"], inputs, model.head, model(inputs), selection)
    assert chosen_clips(prediction) == (selection.weights[0] > 0.5).tolist()


def test_chosen_clips_are_framed_and_the_others_faded():
    prediction = Prediction("0", "a", clip_scores=[0.1, 0.9, 0.4, 0.6], clip_times=TIMES)
    picture = draw_strip(FRAMES, prediction, Record("0", "v", "why?", spans=((1.5, 2.0),)))
    unfaded = [stretches(picture, frame[0, 0]) for frame in FRAMES]
    assert list(map(len, unfaded)) == [0, 1, 0, 1]
    framed = stretches(picture, FRAME_COLOR)
    assert framed == [(left - 5, right + 5) for left, right in unfaded[1] + unfaded[3]]
    assert stretches(picture, TRUTH_COLOR) == [(sum(framed[0]) // 2, framed[0][1])]


def test_a_model_that_does_not_ground_marks_nothing():
    picture = draw_strip(FRAMES, Prediction("0", "a", clip_times=TIMES))
    assert all(stretches(picture, frame[0, 0]) for frame in FRAMES)
    assert not stretches(picture, FRAME_COLOR)


def test_an_unreadable_video_leaves_its_frames_out(tmp_path):
    record, prediction = Record("0", "v", "why?"), Prediction("0", "a", clip_times=TIMES)
    with pytest.warns(UserWarning, match="no frames"):
        picture = Illustrator().draw(record, prediction, tmp_path / "gone.mp4")
    assert picture == draw_strip(None, prediction, record)


@given(st.text(min_size=1), st.integers(1, 30))
def test_any_text_fits_and_only_a_marked_cut_loses_some(text, repeats):
    line = one_line(text * repeats)
    font = font_for(line, 20)
    lines = wrap(line, font, 300, most=3)
    assert len(lines) <= 3 and all(font.getlength(part) <= 300 for part in lines)
    shown, whole = "".join(lines).replace(" ", ""), line.replace(" ", "")
    assert shown == whole or (shown.endswith("…") and whole.startswith(shown[:-1]))
