import pytest

from mmvqa.evidence.time_words import named_parts, named_span

WHOLE = 0, 200


@pytest.mark.parametrize(
    ("question", "span"),
    [
        ("why does she wave at the start", (0, 60)),
        ("In the beginning of the video, who sings?", (0, 60)),
        ("what is shown at the very beginning?", (0, 60)),
        ("describe the start of this clip", (0, 60)),
        ("why does he kneel in the middle of the video", (60, 140)),
        ("what does he do in the middle after he sits?", (60, 140)),
        ("what falls halfway through?", (60, 140)),
        ("WHO WINS NEAR THE END?", (140, 200)),
        ("who scores in the second half of the video?", (100, 200)),
        ("what happens at 1:20?", (78, 82)),
        ("what happens at 0:01:20.5?", (78.5, 82.5)),
        ("what is on the table at 0:00?", (0, 2)),
        ("who speaks around 80 seconds", (78, 82)),
        ("who speaks at 80s?", (78, 82)),
        ("who speaks at 1 minute 20 seconds?", (78, 82)),
        ("what is at the 2-minute mark?", (118, 122)),
        ("30 seconds into the video, who enters?", (28, 32)),
        ("what happens between 1:20 and 1:40?", (80, 100)),
        ("what happens from 10 to 20 seconds?", (10, 20)),
        ("what happens from 1 to 2 minutes?", (60, 120)),
        ("describe 00:10-00:25", (10, 25)),
        ("who enters after 1:20?", (80, 200)),
        ("who enters before 1:20?", (0, 80)),
        ("what happens in the first 10 seconds?", (0, 10)),
        ("what happens in the last ten seconds of the video?", (190, 200)),
        ("what happens in the last minute?", (140, 200)),
        ("what happens in the first 30s?", (0, 30)),
        ("what happens in the last few seconds?", (195, 200)),
        ("who speaks at 1 min 20 s?", (78, 82)),
        ("who speaks at 1 minute 20?", (78, 82)),
        ("who speaks at 0 hours 2 minutes?", (118, 122)),
        ("who speaks at minute 2?", (118, 122)),
        ("two minutes into the video, who speaks?", (118, 122)),
        ("30 seconds in, who speaks?", (28, 32)),
        ("who enters after 1:20 and before 1:40?", (80, 100)),
        ("How does the video end?", (140, 200)),
        ("what is in the first frame?", (0, 20)),
    ],
)
def test_a_part_is_read_from_the_words(question, span):
    assert named_span(question, WHOLE) == pytest.approx(span)


@pytest.mark.parametrize(
    "question",
    [
        "what is at the end of the rope?",
        "who stands in the middle of the stage?",
        "why is the man in the middle clapping",
        "who is in the middle?",
        "why does the bird start to sing",
        "who leaves at 1:20 pm?",
        "what happens after 5 minutes of baking?",
        "does it take 2 to 3 minutes?",
        "is the score 1:20?",
        "what happens at 9:59?",
        "who is at the start line?",
        "a touchdown in the end zone",
        "who sings at the opening ceremony?",
        "Who is the man in the middle?",
        "Her hair is parted in the middle. Why does she wave?",
        "how many have entered by the end of the video?",
        "who stays from the beginning to the end of the video?",
        "is this a song from the 80s?",
        "Is the cake done after 2 minutes?",
        "in the first 5 \u017feconds",
    ],
)
def test_places_times_of_day_and_lengths_name_no_part(question):
    assert named_span(question, WHOLE) is None


def test_a_window_has_its_own_end_but_the_videos_clock():
    assert named_span("who waves at the end?", (100, 110)) == (107, 110)
    assert named_span("who waves at 1:45?", (100, 110)) == (103, 107)


def test_each_of_several_parts_is_found_once():
    question = "Is the cup at the end of the video fuller than at 0:10?"
    found = [(part.span, question[part.words]) for part in named_parts(question, WHOLE)]
    assert found == [((140, 200), "at the end of the video"), ((8, 12), "at 0:10")]
