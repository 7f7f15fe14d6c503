"""The report leads from each finding to its proof, and can be read on any screen and on paper."""

import json
import re
import shutil
import subprocess

import pytest

from mmvqa import apis
from mmvqa.io.annotations import read_annotations
from tests import biased_models
from tests.app.conftest import browser, page  # noqa: F401
from tests.biased_models import write_questions

LONG = "a_model_with_a_long_name_and_no_space_to_break_it_at"
# Returns the texts that leave the page, a cell, a card or a box that clips them, and those in which
# an ordinary word is split between two lines.
UNREADABLE = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
    const range = document.createRange(), width = document.documentElement.clientWidth;
    const WORD = /(?<=^|\\s)[a-z]{2,12}(?=[.,]?(\\s|$))/gi;
    while (walker.nextNode()) {
        const text = walker.currentNode, parent = text.parentElement;
        if (!text.data.trim() || parent.closest("svg") || !parent.checkVisibility()) continue;
        range.selectNodeContents(text);
        const box = range.getBoundingClientRect();
        let isOut = box.left < 0 || box.right > width;
        for (let outer = parent; outer !== document.body; outer = outer.parentElement) {
            const clips = getComputedStyle(outer).overflow !== "visible";
            if (!clips && !outer.matches("td, th, .card, .clip, .link > *, .answer")) continue;
            const limit = outer.getBoundingClientRect();
            isOut ||= box.right > limit.right + 1 || box.bottom > limit.bottom + 2;
        }
        for (const word of parent.closest("code, pre") ? [] : text.data.matchAll(WORD)) {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            isOut ||= range.getClientRects().length > 1;
        }
        if (isOut) found.push(text.data);
    }
    return found;
}"""


def knows_red(frames, question, options):
    return "red" if biased_models.perfect(frames, question, options) == "red" else "A"


@pytest.fixture(scope="module")
def report(clips, tmp_path_factory):
    """Six models, of which one is another's repair. Returns the figures and the page's file."""
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMVQA_CACHE", str(folder / "cache"))
        train = write_questions(folder / "train.json", clips, 100, seed=1, agreement=0.9)
        ann = write_questions(folder / "test.json", clips, 60, seed=2)
        apis.repair(knows_red, ann=ann, out=folder / "fixed.json")
        log = {r.id: f"{LONG} {LONG} is my answer" for r in read_annotations(ann)}
        (folder / "log.json").write_text(json.dumps(log))
        models = {"knows_red": knows_red, "fixed": folder / "fixed.json"}
        models |= {name: getattr(biased_models, name) for name in ("perfect", "scene_following")}
        models["first_frame_only"] = biased_models.first_frame_only
        settings = dict(train_ann=train, scenes="colors", predictions={LONG: folder / "log.json"})
        return apis.audit(models, ann=ann, out=folder, **settings), folder / "report.html"


def finding(found, model, topic):
    return next(f for f in found["findings"] if (f["model"], f["topic"]) == (model, topic))


def test_the_top_says_which_model_is_best_and_shows_no_path(report):
    found, file = report
    assert found["summary"].endswith(" perfect is the most accurate.")
    assert str(file.parent) not in re.search("<header>.*</header>", file.read_text(), re.S)[0]


def test_examples_show_their_own_finding(report):
    found, _ = report
    examples = finding(found, "knows_red", "position")["examples"]
    assert [(e["said"][0]["answer"][:3], e["said"][0]["right"]) for e in examples] == [
        ("A. ", False)
    ] * 3
    for example in finding(found, "scene_following", "scene")["examples"]:
        pointed, said = (part["answer"] for part in example["said"])
        assert pointed == said[3:] != example["record"]["answer"]
    for example in finding(found, "first_frame_only", "frames")["examples"]:
        assert len({part["answer"] for part in example["said"]}) == 1
    assert all(bool(f["examples"]) == bool(f["command"]) for f in found["findings"])


def test_a_repair_is_set_against_its_model(report):
    found, file = report
    assert found["repairs"] == {"fixed": "knows_red"} and "After: fixed" in file.read_text()
    assert finding(found, "fixed", "position")["level"] != "shortcut"
    assert re.match(
        "The repair of knows_red clears [1-9]", finding(found, None, "repair")["headline"]
    )


def test_a_difference_has_one_interval(report):
    found, file = report
    pair = next(pair for pair in found["comparisons"] if pair["second"] == "perfect")
    joint, alone = (f"{pair[key]['low']:.1f} to" for key in ("jointly", "accuracy"))
    row = re.search('id="differences".*?All questions.*?</td>', file.read_text(), re.S)[0]
    assert (
        joint in row and alone not in row and joint in finding(found, None, "comparison")["detail"]
    )


def test_every_flag_links_to_its_figures_and_examples(report, page):  # noqa: F811
    page.goto(report[1].as_uri())
    links = "found => found.map(f => [...f.querySelectorAll('.proof')].map(a => a.textContent))"
    flags = page.eval_on_selector_all("#findings .finding:is(.shortcut, .warning)", links)
    assert len(flags) > 10 and all(found == ["Figures", "Examples"] for found in flags)
    ids = page.eval_on_selector_all("[id]", "found => found.map(element => element.id)")
    hashes = page.eval_on_selector_all("a", "found => found.map(a => a.hash.slice(1))")
    assert len(ids) == len(set(ids)) and set(hashes) <= set(ids)
    folded = page.locator("details + .more").first
    assert not folded.is_visible()
    page.locator("summary").first.press("Enter")
    assert folded.is_visible()


def test_no_text_is_cut_or_overprinted_at_any_width(report, page):  # noqa: F811
    page.goto(report[1].as_uri())
    page.eval_on_selector_all("details", "found => found.forEach(folded => folded.open = true)")
    for width in (320, 480, 667, 900, 1140, 1400):
        page.set_viewport_size(dict(width=width, height=800))
        assert page.evaluate(UNREADABLE) == [], width


def test_all_of_it_prints(report, page, tmp_path):  # noqa: F811
    found, file = report
    page.goto(file.as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size(dict(width=700, height=1000))
    assert page.evaluate(UNREADABLE) == []
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = subprocess.check_output(
        ["pdftotext", "-raw", tmp_path / "report.pdf", "-"], text=True
    )
    texts = [
        f[key] for f in found["findings"] for key in ("headline", "detail", "command") if f[key]
    ]
    texts += page.eval_on_selector_all(
        "td > b, td > small", "found => found.map(e => e.textContent)"
    )
    letters = "".join(printed.split())
    assert [text for text in texts if "".join(text.split()) not in letters] == []
