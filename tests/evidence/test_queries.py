import pytest

from mmvqa.evidence.premises import names_only_people, subject_of
from mmvqa.evidence.queries import parse_query

WHOLE = 0, 100


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("What color is the giraffe?", "the giraffe"),
        ("is there a helicopter?", "a helicopter"),
        ("how many dogs are playing?", "dogs playing"),
        ("A dog runs on a beach", "A dog runs on a beach"),
        ("誰が料理していますか", "誰が料理していますか"),
        ("what happens next?", ""),
        ("Describe the video.", ""),
    ],
)
def test_the_subject_is_what_there_is_to_look_for(text, subject):
    assert subject_of(text) == subject


def test_a_bare_person_is_told_from_one_who_does_something():
    assert names_only_people("what is the woman doing?")
    assert not names_only_people("what is the woman slicing?")


@pytest.mark.parametrize(
    ("question", "relation", "events", "main"),
    [
        ("what is shown after the elephant?", "after", ["the elephant"], ""),
        ("What happens right before he jumps", "before", ["he jumps"], ""),
        ("After the bell rings, who leaves?", "after", ["the bell rings"], "who leaves?"),
        ("after the bell rings who leaves", "after", ["the bell rings"], "who leaves"),
        ("the car after the elephant", "after", ["the elephant"], "the car"),
        ("what does he do after singing for a while", "after", ["singing for a while"], ""),
        ("who sings while the dog barks?", "while", ["the dog barks"], "who sings"),
        ("which comes first, the dog or the cat?", "order", ["the dog", "the cat"], ""),
        ("is the dog shown before or after the cat?", "order", ["is the dog shown", "the cat"], ""),
        ("Did the man sit before he ate?", "order", ["Did the man sit", "he ate"], ""),
        ("in what order are a dog, a cat and a cow?", "order", ["are a dog", "a cat", "a cow"], ""),
        ("In the video, after it rings, who leaves?", "after", ["it rings"], "who leaves?"),
        (
            "After a big, red van stops, who leaves?",
            "after",
            ["a big, red van stops"],
            "who leaves?",
        ),
        ("what is shown after 'welcome all'?", "after", ["'welcome all'"], ""),
        ("what follows the explosion?", "after", ["the explosion"], ""),
        ("who sings before the cat but after the dog?", "between", ["the dog", "the cat"], ""),
        ("what happens between the dog and the cat?", "between", ["the dog", "the cat"], ""),
        ("what is between the dog and the cat?", None, [], ""),
        ("what is the color of the first car, red or blue?", None, [], ""),
        ("who brings an order of fries?", None, [], ""),
        ("who looks after the baby?", None, [], ""),
        ("is the dog chasing after the ball?", None, [], ""),
        ("when does the rocket start?", None, [], ""),
        ("A woman rests after running", None, [], ""),
        ("A girl cooks while her mother talks", None, [], ""),
    ],
)
def test_events_and_how_they_relate(question, relation, events, main):
    query = parse_query(question, WHOLE)
    assert (query.relation, list(query.events), query.main) == (relation, events, main)


def test_options_may_list_the_events_to_order():
    options = "a dog, then a cat", "a cat, then a dog"
    assert parse_query("What is the correct order?", WHOLE, options).events == ("a dog", "a cat")
    for question in "Which event happens first in the video?", "Which comes before the other?":
        query = parse_query(question, WHOLE, ("a dog", "a cat"))
        assert (query.relation, query.events) == ("order", ("a dog", "a cat"))


@pytest.mark.parametrize(
    ("question", "occurrence"),
    [
        ("when does the dog first appear?", "first"),
        ("where is the cup the last time it is seen?", "last"),
        ("what is the last animal shown?", "last"),
        ("who waves first in the video?", "first"),
        ("what is on the first floor?", None),
        ("how long does the rain last?", None),
    ],
)
def test_the_first_and_the_last_time(question, occurrence):
    assert parse_query(question, WHOLE).occurrence == occurrence


def test_time_words_are_not_looked_for_and_a_stated_second_needs_no_search():
    assert parse_query("who waves at the end of the video?", WHOLE).texts == ["who waves?"]
    assert parse_query("who waves at 0:30?", WHOLE).texts == []
    assert parse_query("who waves from 0:30 to 0:50?", WHOLE).scope == (30, 50)
    assert parse_query("who waves at 0:30?", WHOLE, has_clock=False).parts == ()
