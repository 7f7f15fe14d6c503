from dataclasses import replace

import numpy as np
import pytest

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.hard_questions import Subsets, head_and_tail, partners
from mmvqa.audit.measures.positions import positions
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.shortcuts.cues import find_cues, words
from mmvqa.io import Prediction, Record


def records_of(rows):
    return [Record(str(n), f"v{n}", *row) for n, row in enumerate(rows)]


def test_head_and_tail_by_hand():
    # The mean count is 5, so the tail is below 6. The colours are too even to count.
    rows = [("how many are there", answer) for answer in ["2"] * 12 + ["3"] * 6 + ["4", "5"]]
    rows += [("what colour is it", answer) for answer in ["red"] * 5 + ["blue"] * 4]
    head, tail = head_and_tail(records_of(rows))
    assert np.flatnonzero(head).tolist() == list(range(18))
    assert np.flatnonzero(tail).tolist() == [18, 19]


def test_a_pair_differs_in_its_video_and_its_answer_alone():
    rows = [("Is it up?", "yes")] * 5 + [("is it up", "no")] * 3 + [("is it down", "no")]
    records = records_of([*rows, ("who", "a"), ("who", "b"), *[("why", "a")] * 2])
    records[10] = replace(records[10], video=records[9].video)
    found = partners(records)
    firsts = np.flatnonzero(found >= 0)
    assert len(firsts) == 3 and max(firsts) < 5 and sorted(found[firsts]) == [5, 6, 7]
    right = np.array([record.answer == "yes" for record in records])
    assert not Subsets(records, right).scores("paired", right)[firsts].any()


@pytest.mark.parametrize("knows", [0, 0.5, 1])
@pytest.mark.parametrize("truths", [[0.25] * 4, [0.7, 0.1, 0.1, 0.1]])
def test_knowing_and_guessing_are_no_bias_wherever_the_right_options_stand(knows, truths):
    rng, options = np.random.default_rng(0), tuple("wxyz")
    places = rng.choice(4, 800, p=truths)
    records = records_of([("?", options[place], options, place) for place in places])

    def verdict(guesses):
        said = np.where(rng.random(800) < knows, places, guesses).tolist()
        found = [Prediction(r.id, None, index) for r, index in zip(records, said, strict=True)]
        return positions(Answers(records, found), Questions(records, None))

    assert verdict(rng.integers(4, size=800)).verdict == "even"
    if knows < 1:
        assert (verdict(2).verdict, verdict(2).favourite) == ("biased", "C")
    if knows == 0.5 and truths[0] == 0.25:  # The other places gain too little each to stand out.
        found = verdict(rng.integers(1, 4, size=800))
        assert (found.verdict, found.avoided) == ("biased", "A")


def cues_of(rows):
    records = records_of(rows)
    found = find_cues(records, [words(record.question) for record in records], may_be_fair=True)
    return [
        {n for cue in found if getattr(cue, k) for n in cue.names} for k in ("fair", "shortcut")
    ]


def test_a_word_that_asks_for_a_kind_is_fair_and_one_that_picks_within_it_is_not():
    rng = np.random.default_rng(0)
    kinds = {
        "many": ["two", "two", "two", "3", "four"],
        "who": ["man", "man", "woman", "boy"],
        "is": ["yes", "no"],
        "does": ["yes", "no"],
        "colour": ["red", "green", "blue", "black"],
    }
    rows = [(word, str(rng.choice(answers))) for word, answers in kinds.items() for _ in range(400)]
    assert cues_of(rows) == [set(kinds), set()]

    for word, answer in (("colour", "red"), ("who", "boy"), ("many", "3")):
        planted = [(f"{word} quickly", answer)] * 90 + [(f"{word} quickly", kinds[word][-1])] * 5
        planted += [(f"{word} quickly", kinds[word][1])] * 5
        assert cues_of(rows + planted)[1] == {"quickly"}
    assert cues_of([*rows, *[("track", "race")] * 100])[1] == {"track"}
