"""Moments in tracks whose vectors are known."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.evidence.choice import choose_evidence
from mmvqa.evidence.hits import Search
from mmvqa.evidence.moments import _likeliest, most_similarity, ranked_runs
from mmvqa.evidence.queries import parse_query
from mmvqa.evidence.readout import clip_scores, quotes_of
from mmvqa.evidence.tracks import SENTENCES, Track
from mmvqa.io.video.sampling import clips_around
from tests.colours import SIGLIP, frame_vector, sentence_vector, text_vector


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def frames(*scenes):
    """A vector for every two seconds of each scene, which is a colour and its seconds."""
    vectors = np.array(
        [frame_vector(name) for name, seconds in scenes for _ in range(seconds // 2)]
    )
    vectors = unit(vectors + 0.002 * np.random.default_rng(0).normal(size=vectors.shape))
    edges = 2.0 * np.arange(len(vectors) + 1)
    return Track(np.stack([edges[:-1], edges[1:]], 1), vectors, SIGLIP)


def said(*cues):
    vectors = unit(np.array([sentence_vector(text) for *_, text in cues]))
    return Track(
        np.array([c[:2] for c in cues], float), vectors, SENTENCES, tuple(c[2] for c in cues)
    )


def ask(question, *tracks):
    query = parse_query(question, (0.0, float(tracks[0].spans.max())))

    def embed(track):
        vector = text_vector if track.texts is None else sentence_vector
        return lambda texts: unit(np.array(list(map(vector, texts))))

    return choose_evidence(query, [Search.of(track, query, embed(track)) for track in tracks])


numbers = st.floats(-3, 3)


@given(st.lists(st.tuples(numbers, st.floats(-2, 0), numbers), min_size=1, max_size=7), numbers)
def test_a_moment_is_where_the_weights_of_all_runs_pile_up(items, last_edge):
    gains, gaps, edges = map(np.array, zip(*items, strict=True))
    edges, shares = np.append(edges, last_edge), np.zeros(len(items))
    for a, b in combinations(range(len(items) + 1), 2):
        shares[a:b] += np.exp(gains[a:b].sum() + gaps[a + 1 : b].sum() + edges[a] + edges[b])
    run, half = _likeliest(gains, gaps, edges, np.ones(len(items), bool)), shares.max() / 2
    assert shares[run].max() == pytest.approx(shares.max()) and shares[run].min() > 0.999 * half
    beside = [place for place in (run.start - 1, run.stop) if 0 <= place < len(items)]
    assert (shares[beside] < 1.001 * half).all()


@given(st.integers(0, 99), st.integers(1, 40))
def test_runs_are_ranked_apart_and_within_their_bound(seed, count):
    rng, edges = np.random.default_rng(seed), np.arange(count + 1.0)
    text, *vectors = unit(rng.normal(size=(count + 1, 6)))
    track = Track(np.stack([edges[:-1], edges[1:]], 1), np.array(vectors), SENTENCES)
    runs = ranked_runs(track, text, (0, count))
    scores = [run.similarity for run in runs]
    assert scores == sorted(scores, reverse=True) and scores[0] <= most_similarity(track, [text])
    assert all(a.end <= b.start for a, b in combinations(sorted(runs), 2))


@pytest.mark.parametrize(
    "seconds", [(10, 10, 10), (24, 2, 10), (0, 8, 32), (4, 160, 4), (120, 50, 0), (1500, 4, 900)]
)
def test_the_matching_scene_is_found_whatever_its_length(seconds):
    found = ask("what is green?", frames(*zip(("red", "green", "blue"), seconds, strict=True)))
    assert found.read_spans == [(seconds[0], seconds[0] + seconds[1])] and not found.notes


def test_a_brief_match_ends_where_a_similar_scene_begins():
    """The scene beside it looks alike, and matches better than the rest does, but far less well."""
    rng, scenes = np.random.default_rng(0), [*range(2, 42)] * 10
    looks = unit(rng.normal(size=(42, 64)))
    looks[1] = unit(looks[0] + 0.7 * looks[1])
    matches = np.r_[0.16, 0.04, rng.normal(-0.08, 0.02, 40)]
    shown = np.repeat([*scenes[:90], 0, 1, 1, 1, *scenes[90:]], 2)
    vectors = np.c_[matches[shown], unit(looks[shown] + 0.02 * rng.normal(size=(len(shown), 64)))]
    edges = 2.0 * np.arange(len(shown) + 1)
    track = Track(np.stack([edges[:-1], edges[1:]], 1), unit(vectors), SIGLIP)
    assert ranked_runs(track, np.eye(65)[0], (0, edges[-1]))[0][:2] == (360, 364)


@pytest.mark.parametrize(("other", "is_all"), [(0.08, True), (0.0, False)])
def test_most_of_a_video_is_all_of_it_if_the_other_shot_matches_too(other, is_all):
    vectors = unit(np.array([[0.14, 1, 0]] * 8 + [[other, 0, 1]] * 2))
    track = Track(np.stack([np.arange(10.0), np.arange(1.0, 11)], 1), vectors, SIGLIP)
    best = ranked_runs(track, np.eye(3)[0], (0, 10))[0]
    assert (best.end, best.is_all) == (10 if is_all else 8, is_all)


def test_nothing_matches_differs_from_throughout_and_from_naming_nothing():
    video = frames(("red", 20))
    absent, always, unnamed = (
        ask(q, video) for q in ("is it green?", "is it red?", "what happens?")
    )
    assert absent.hits == [] and absent.notes == ("Nothing matches.",)
    assert always.read_spans == [(0, 20)] and "throughout" in always.notes[0]
    assert unnamed.hits is None and not unnamed.notes
    assert [clip_scores(found, [1, 9]) for found in (absent, always)] == [[0, 0], [1, 1]]


def test_a_score_is_the_same_in_any_video():
    videos = frames(("green", 6)), frames(("red", 90), ("green", 6), ("blue", 300))
    one, two = (ask("green", video).hits[0].moment[2] for video in videos)
    assert one == pytest.approx(two, abs=0.02) and one > 0.9


TWICE = ("red", 10), ("green", 10), ("blue", 4), ("white", 16), ("green", 6), ("black", 34)


@pytest.mark.parametrize(
    ("question", "spans"),
    [
        ("what is green?", [(10, 20), (40, 46)]),
        ("when does green first appear?", [(10, 20)]),
        ("what is green the last time?", [(40, 46)]),
        ("what is green in the middle of the video?", [(40, 46)]),
        ("what is green from 0:05 to 0:15?", [(10, 15)]),
        ("what is green at the end?", [(60.8, 80)]),
        ("what is green after 0:30?", [(40, 46)]),
        ("what is shown before 0:05?", [(0, 5)]),
        ("what is shown after the red wall and before the white wall?", [(10, 24)]),
        ("what happens at 0:30?", [(28, 32)]),
        ("what is shown after the red wall?", [(9, 16)]),
        ("what is shown before the white wall?", [(20, 25)]),
        ("what is shown after the green wall the last time?", [(45, 52)]),
        ("what is the black thing after the red wall?", [(46, 80)]),
        ("who waves while the wall is blue?", [(20, 24)]),
        ("which comes first, the black wall or the blue one?", [(20, 24), (46, 80)]),
        ("is the sky red before the wall is white?", [(0, 10), (24, 40)]),
        ("is it the same at 0:10 as at 1:00?", [(8, 12), (58, 62)]),
    ],
)
def test_words_of_time_are_followed(question, spans):
    np.testing.assert_allclose(sorted(ask(question, frames(*TWICE)).read_spans), spans)


@pytest.mark.parametrize(
    ("question", "note"),
    [
        ("what is shown after the giraffe?", 'Nothing matches "the giraffe".'),
        ("what color is the giraffe after the red wall?", 'Nothing matches "the giraffe" after'),
        ("what is shown after the black wall?", "is at the video's end"),
        ("which comes first, the red wall or the giraffe?", 'Nothing matches "the giraffe".'),
        ("what happens at 9:00?", 'says "at 9:00", outside the video\'s 0:00 to 1:20'),
        ("what is {0} at 9:00?", "outside the video's"),
    ],
)
def test_what_cannot_be_followed_is_said(question, note):
    assert note in " ".join(ask(question, frames(*TWICE)).notes)


def test_the_last_of_many_times():
    video = frames(*[("green", 4), ("red", 6)] * 30)
    assert ask("what is green the last time?", video).span == (290, 294)


SPEECH = said(
    (1, 4, "welcome everyone"),
    (30, 33, "the ferry leaves from pier nine"),
    (33, 36, "lunch comes later"),
    (70, 72, "thanks and goodbye"),
)


def test_speech_is_searched_beside_the_frames_and_quoted():
    heard, seen = (ask(q, frames(*TWICE), SPEECH) for q in ("which pier for the ferry?", "blue"))
    assert heard.read_spans == [(30, 33)] and seen.read_spans == [(20, 24)]
    assert quotes_of(heard) == [(30, 33, "the ferry leaves from pier nine")] and not quotes_of(seen)
    assert ask("what is shown after the ferry leaves?", frames(*TWICE), SPEECH).span == (30, 39)
    assert ask("is there a giraffe?", frames(*TWICE), SPEECH).hits == []


def test_one_spoken_line_is_a_moment():
    found = ask("which pier?", frames(*TWICE), said((12, 15, "pier nine")))
    assert found.read_spans == [(12, 15)] and not found.is_whole and not found.notes


@pytest.mark.parametrize("text", ["a giraffe after the red wall", "is red shown before a giraffe?"])
def test_an_absent_thing_is_not_found_beside_one_that_is_there(text):
    assert ask(text, frames(*TWICE)).hits == []


def test_a_moment_does_not_bridge_a_long_silence():
    twice = said(
        (0, 2, "hello"), (10, 12, "ferry pier"), (300, 302, "ferry pier"), (305, 307, "bye")
    )
    assert sorted(ask("ferry pier", twice).read_spans) == [(10, 12), (300, 302)]


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 30)), min_size=1, max_size=4))
def test_clips_cover_the_video_and_favour_every_moment(spans):
    spans, times = [(start, start + length) for start, length in spans], np.linspace(0, 100, 1001)
    clips = clips_around(times, spans, 20)
    starts, ends = clips.segments.T
    assert (
        len(starts) == 20 and (starts[0], ends[-1]) == (0, 1000) and (starts[1:] == ends[:-1]).all()
    )
    shown = times[clips.frames[:, 0]]
    assert all(((start <= shown) & (shown < end)).any() for start, end in spans)
