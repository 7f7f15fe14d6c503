"""Replies that reason, weigh the options, change their mind or refuse."""

import pytest

from mmvqa.io.records import Record, clean_answer
from mmvqa.io.replies.choices import named_option
from mmvqa.io.replies.parser import read_reply

ACTIONS = ("He opens the door", "He sits down", "He drinks water", "He leaves the room")
COUNTS = ("1", "2", "3", "4")
WAYS = ("left", "right", "up", "down")
CAPTIONS = ("A man is walking forwards.", "A man is walking backwards.")
RUNNING = Record("q", "v", "Is the man running?")


@pytest.mark.parametrize(
    "reply",
    [
        # It ends with its choice.
        "He opens the door in the first frame, then lifts a glass.\n\n**C**",
        "A man lifts a glass. C.",
        "Option A: no door. Option B: he stands. Option C: a glass.\n\nTherefore, C.",
        "(A) No door is visible.\n(B) He is standing.\n(C) He holds a glass.\nHence (C).",
        "**A.** is wrong, since there is no door. He lifts a glass, so C.",
        "He opens the door and later he sits down. In between:\n\n**C. He drinks water**",
        "1. He sits down.\n2. He lifts a glass.\n\n### Conclusion\n**(C)**",
        "A, B and D are never shown. That leaves C.",
        "I can't be sure, as the frames are dark.\r\n\r\nC",
        "A. He opens the door\nB. He sits down\nC. He drinks water\nD. He leaves the room\n\nC",
        "Well.\nA. No door.\nB. He stands.\nC. A glass.\nD. He stays.\n\nC. He drinks water",
        "He opens the door first, then sips.\n\n**C**\n\nLet me know if you need more.",
        "He opens the door first. Therefore C, as he sips.",
        "He opens the door first, then sips. Hence, option (C) He drinks water.",
        # It states it.
        *('The correct choice is "C".', "After careful thought the answer is C."),
        *("The answer is probably C", "The answer appears to be C", "Answer - C"),
        *("The answer to the question is C", "C is my answer.", "Correct answer: ✅ C"),
        *('{"choice": "C"}', '{"option": "A", "answer": "C"}', "✔️ C. He drinks water"),
        *("I\u2019ll go with C.", "If I had to guess, the answer would be C."),
        "He is not sitting so the answer is C",
        "The most likely answer is C; the second best answer is B.",
        "C) He drinks water. A common wrong answer is B.",
        "Answer: C\n\nNote: if the question refers to the end, the answer would be D.",
        "I think B is wrong. The answer is C.",
        "One might think the answer is A, but the correct answer is C.",
        "The option that best describes the video is **C**.",
        "The answer is C. Actually, the glass is quite clear in frame 3.",
        "The answer is (C).\n\nIncorrect options:\n(A) He opens the door\n(B) He sits down",
        "The answer is C.\n\nThe others do not fit.\nD. He leaves the room",
        # It changes its mind.
        "At first I thought the answer is B, but he lifts a glass. Final answer: C",
        "The answer is B. Wait, let me look again. He has a glass. So the answer is C.",
        "B. Actually, no: the answer is C.",
        "Answer: A\n\nOn second thought, the answer is C.",
        # It turns the others down.
        "(A) is not shown. He lifts a glass, which matches (C).",
        "A) No - no door.\nB) No - standing.\nC) Yes - glass.\nD) No.",
        "A. He opens the door ❌\nB. He sits down ❌\nC. He drinks water ✅",
        "- A: Incorrect, no door.\n- B: Incorrect.\n- C: Correct, he sips.\n- D: Incorrect.",
        "C. He drinks water\n\nWhy not the others:\nA. He opens the door - it stays shut.",
        "C. He drinks water\nA. He opens the door - not seen.\nB. He sits down - he stands.",
        "Rather than option B, I see that he drinks water.",
        "He drinks water instead of option B.",
        "Option A can be ruled out. Option B can be eliminated. He drinks water.",
        "C. He drinks water, not juice.",
        "C. He drinks water. No other action is shown.",
        "(C) He drinks water without a pause.",
        "The man is drinking from a glass, which corresponds to **C**.",
    ],
)
def test_wordy_replies_that_choose(reply):
    assert named_option(reply, ACTIONS) == 2


@pytest.mark.parametrize(
    "reply",
    [
        *("We can rule out option A.", "Rather than option B, he seems to be sipping."),
        "The frames are completely black, so it is impossible to tell whether he opens the door.",
        "I'm sorry, the images are black. Please upload the video so I can check if he sits down.",
        "Please describe the part where he sits down.",
        "The question asks why he leaves the room.",
        "Before he sits down, the man takes a sip.",
        "After he opens the door, he sits down.",
        "If he were on a chair, the answer would be B.",
        "The answer is B. Wait, I see that he drinks water.",
        "The answer is B. Wait, that's wrong.",
        "The answer is B.\n\nC",
        "A\nB\nC\nD",
        "The options are:\nA. He opens the door\nB. He sits down\nC. He drinks water",
        "A. He opens the door - this is not shown.",
        "A. He opens the door: the door stays shut.\nB. He sits down: not seen.",
        "B. He sits down\nC. He drinks water",
        "Option D contradicts the video.",
        "It could be B or C.",
        "He opens the door first, but C wins.",
        "There is insufficient information to say that he sits down.",
        "It is either\nB\nor\nC",
        "He takes a tablet of vitamin C",
        "This one is wrong:\nB",
    ],
)
def test_wordy_replies_that_do_not(reply):
    assert named_option(reply, ACTIONS) is None


@pytest.mark.parametrize(
    ("reply", "options", "place"),
    [
        ("A. He opens the door\n\nWhy not the others:\nB. He sits down - he stands.", ACTIONS, 0),
        ("A. He opens the door\nB. He sits down - no.\nC. He drinks water - never.", ACTIONS, 0),
        ("Across the 4 frames, the person jumps three times.", COUNTS, 2),
        ("In frame 1 there are three people.", COUNTS, 2),
        ("In frames 1, 2 and 4, he jumps twice.", COUNTS, 1),
        ("The 2 men jump five times.", COUNTS, None),
        ("2 men jump 7 times.", COUNTS, None),
        ("One of them jumps a lot.", COUNTS, None),
        ("There are more than 2 people.", COUNTS, None),
        ("He jumps three times.", ("2 times", "3 times"), 1),
        ("It moves leftwards, right after the kick.", WAYS, None),
        ("It moves right before it turns left.", WAYS, None),
        ("It flies off right after the kick.", WAYS, None),
        ("The ball moves upwards.", WAYS, 2),
        ("B. No, it stays.", ("It moves", "It does not move"), 1),
        ("B. No", ("Yes", "No"), 1),
        ("The answer is B. False", ("True", "False"), 1),
        ("B. Not visible", ("Red", "Not visible"), 1),
        ("He leaves without a bag.", ("with a bag", "without a bag"), 1),
        ('Caption A: "A man is walking forwards." does not match. It is reversed.', CAPTIONS, None),
        ("While Caption A accurately names the man, Caption B captures the way.", CAPTIONS, 1),
        ("Caption A matches but gets the way wrong; the video supports Caption B.", CAPTIONS, 1),
        ("Caption A has him go forward, unlike the video. Therefore Caption B.", CAPTIONS, 1),
        ("The video best matches Caption B rather than Caption A.", CAPTIONS, 1),
        ("Caption B matches the video better, although it omits the street.", CAPTIONS, 1),
        ("Caption B matches better than Caption A, but both are brief.", CAPTIONS, 1),
        ("Caption A fails to capture the direction.", CAPTIONS, None),
        ("Caption A: Incorrect.\nCaption B: Correct.", CAPTIONS, 1),
    ],
)
def test_counts_directions_and_captions(reply, options, place):
    assert named_option(reply, options) == place


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        *(("Nope.", "no"), ("Yep, he is.", "yes"), ("❌ No, he is walking", "no")),
        ("The man does not appear to be running.", "no"),
        ("Based on the frames, the man seems to be running.", "yes"),
        ("Is he standing still? No. Are his legs fast? Yes. So he is running.\n\nYes", "yes"),
        ("Is he running? No. He walks.", "no"),
        ("Yes... wait, no.", "no"),
        ("Yes. Is he walking? No.", "yes"),
        ("Yes, he is running, but not very fast.", "yes"),
        ("Yes, he is running, so no one can catch him.", "yes"),
        ("Yes, he is running, but the dog is not running.", "yes"),
        ("No, I can't see any running.", "no"),
        ("No. Actually, he is walking.", "no"),
        ("Yes, there is a man, but no, he is not running.", None),
        ("Yes, there is a man, but he is not running.", None),
        ("No, I'm sorry, I can't see the video.", None),
        ("No, I cannot see the video you mention.", None),
        ("Is there a man? Yes. He is walking.", None),
    ],
)
def test_wordy_yes_and_no(reply, said):
    assert read_reply(RUNNING, reply).prediction == (said or clean_answer(reply))


@pytest.mark.parametrize(
    ("question", "reply", "said"),
    [
        ("What is he holding?", "Guitar. The answer is based on frame 2.", "guitar"),
        ("What is he holding?", "He strums.\n\n**Guitar**", "guitar"),
        ("What is he holding?", "A guitar.\n\n**Hope this helps!**", "guitar"),
        ("What is he holding?", "Guitar\n\n**Explanation**", "guitar"),
        ("What is he holding?", "He strums.\n<answer>guitar</answer>\n**Done**", "guitar"),
        ("Name the word on the sign.", "Yes we can", "yes we can"),
        ("Identify whether he runs.", "Yes he does", "yes"),
        *(("Is there a dog?", reply, reply) for reply in ("no one", "no dog")),
    ],
)
def test_wordy_open_answers(question, reply, said):
    assert read_reply(Record("q", "v", question), reply).prediction == said
