import warnings

import pytest

from mmvqa.apis import VideoQAInferencer
from mmvqa.cli import main
from mmvqa.messages import printable
from mmvqa.models.encoders import HFTextEncoder, WordEmbeddings
from mmvqa.models.encoders.lost_text import LostText
from tests.stored import CLIP, MODEL
from tests.toy import write_tiny_bert


@pytest.mark.parametrize(
    ("question", "warning"),
    [
        ("Who is there!", ""),
        ("asdf qwer", 'does not know "asdf", "qwer" in "asdf qwer"'),
        ("谁在\u3000那里", 'does not know "谁", "在", "那", "里" in "谁在\u3000那里"'),
        ("a b c d e f g h i j", '"h" and 2 more'),
        ("who " * 64 + "?", ""),
        ("who " * 64 + "is there?", 'and not "is there ?"'),
    ],
)
@pytest.mark.filterwarnings("always")
def test_ask_says_what_it_could_not_read(question, warning, capsys):
    assert main(["ask", str(MODEL), str(CLIP), question]) == 0
    errors = capsys.readouterr().err
    assert warning in errors and bool(errors) is bool(warning)


def test_many_questions_get_few_warnings():
    with warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("always")
        VideoQAInferencer(MODEL)(CLIP, [f"who is {number}?" for number in range(50)])
    assert len(found) == 11 and "More questions" in str(found[-1].message)


def test_each_encoder_tells_what_it_loses_of_a_question_and_its_option(tmp_path):
    pair = "who is Zoe", "the wall there 1 2 3"
    words = WordEmbeddings("who is the wall there", max_length=3)
    assert words.unread(pair) == LostText(("zoe",), ("1 2 3",))
    name = write_tiny_bert(tmp_path)
    bert = HFTextEncoder(name, max_length=10, **HFTextEncoder.derive([], {"name": name}))
    assert bert.unread(pair) == LostText(("Zoe",), ("2 3",))  # Three tokens are BERT's own.
    assert bert.unread("who is there?") == LostText()


def test_a_pretrained_model_names_a_script_that_it_lacks(tiny):
    blip, chat = (VideoQAInferencer(tiny(name), evidence=False) for name in ("blip", "smolvlm"))
    with pytest.warns(UserWarning, match='not know "猫" in "who" and its options'):
        blip(CLIP, "who", ["cat", "猫"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        chat(CLIP, "猫")


def test_spaces_and_joiners_are_text_and_controls_are_not():
    assert printable(text := "a\u3000b\xa0می\u200cرود 👩\u200d🚀") == text
    assert printable("\t\u2028\u202e") == r"\t\u2028\u202e"
