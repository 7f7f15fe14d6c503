from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmvqa.errors import UserError
from mmvqa.io.text import decode

WESTERN = ["„groß“", "«\xa0café\xa0»", "“IRMÃ”", "naïve", "€5", "°C", "%$#@!{}~", "\x1b[2J", "cat"]
OTHERS = ["猫は何", "это кот", "😀", "العربية", "łódź", "\u200b", "e\u0301"]
UNICODE = ["utf-8", "utf-8-sig", *(f"utf-{n}{e}" for n in (16, 32) for e in ("", "-le", "-be"))]


def tables(words):
    cells = st.builds(str.__mul__, st.sampled_from(words), st.sampled_from([1, 20]))
    return st.lists(cells, min_size=1, max_size=6).map(lambda row: f"video,q\n{','.join(row)}\n")


@settings(max_examples=300)
@given(tables(WESTERN + OTHERS), st.sampled_from(UNICODE))
def test_unicode_is_read_whatever_it_says(text, encoding):
    assert decode(text.encode(encoding), Path()) == text


@given(tables(WESTERN), st.sampled_from(["", "é"]))
def test_windows_1252_is_read_whatever_it_says(text, end):
    assert decode((text + end).encode("cp1252"), Path()) == text + end


@pytest.mark.parametrize(
    "word", ["café", "猫は何", "это", "it\u2019s", "łódź", "😀", "Việt", "CAFÉ", "猫"]
)
def test_damaged_utf_8_is_not_taken_for_windows_1252(word):
    with pytest.raises(UserError, match="line 3: this is not UTF-8"):
        decode(f"video,q\na,{word}\n".encode() + b"b,caf\xe9\n", Path())


def test_text_needs_no_ascii_and_utf_16_must_be_whole():
    for encoding in ("utf-8", "utf-16"):
        assert decode("他在做什么".encode(encoding), Path()) == "他在做什么"
    with pytest.raises(UserError, match="not UTF-8"):
        decode("video,q\n".encode("utf-16")[:-1], Path())
