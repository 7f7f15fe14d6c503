"""A folder of task files is one benchmark."""

import json
import warnings
from dataclasses import astuple

import pytest

from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.evaluation.intervals import full_scores
from mmvqa.io.annotations import read_annotations
from mmvqa.io.annotations.published import PUBLISHED
from mmvqa.io.annotations.reader import files_read, read_annotation_file
from mmvqa.io.prediction_files import read_predictions
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.video_finder import VideoFinder

pytestmark = pytest.mark.filterwarnings("ignore:.*so its average is not the published one")


def rows(task, count=2, **more):
    asked = (dict(video=f"v{n}.mp4", question=f"Is {task} {n} up?") for n in range(count))
    return [row | dict(candidates=["up", "down"], answer="up") | more for row in asked]


def save(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return VideoFinder(root)


@pytest.fixture
def folder(tmp_path):
    files = dict(action_count=rows("count", 3), moving_count=rows("moving", 1))
    return save(tmp_path / "data" / "json", **files)


def test_ids_tasks_and_videos_tell_the_tasks_apart(folder):
    with pytest.warns(UserWarning, match="lacks 18 of mvbench's 20 tasks .*state_change"):
        file = read_annotation_file(folder.parent)
    assert (file.benchmark.name, file.has_ids) == ("mvbench", False)
    assert [(r.id, r.task, r.video) for r in file.records[2:]] == [
        ("action_count/v2.mp4_0", "action_count", "perception/videos/v2.mp4"),
        ("moving_count/v0.mp4_0", "moving_count", "clevrer/video_validation/v0.mp4"),
    ]
    assert files_read(folder, {}) == sorted(folder.iterdir())


@pytest.mark.parametrize("name", ["mvbench", "tvbench"])
def test_a_whole_benchmark_is_known_by_its_tasks_and_gives_no_warning(tmp_path, name):
    folder = save(tmp_path / "a/b/c", **{task: rows(task) for task in PUBLISHED[name].tasks})
    with warnings.catch_warnings(action="error"):
        assert read_annotation_file(folder).benchmark.name == name


@pytest.mark.parametrize(
    ("place", "more", "settings"),
    [
        ("TVBench/json", {}, {}),
        ("a/b/c", {}, dict(layout="tvbench")),
        ("a/b/c", dict(object_count=rows("objects", is_seq=True, question_id=1)), {}),
    ],
)
def test_tvbench_is_told_from_mvbench(tmp_path, place, more, settings):
    folder = save(tmp_path / place, action_count=rows("count"), **more)
    assert read_annotations(folder, **settings)[0].video == "action_count/v0.mp4"


def test_the_rows_that_check_prints_read_back(folder, tmp_path, capsys):
    assert main(["check", str(folder), "--rows"]) == 0
    (copy := tmp_path / "rows.jsonl").write_text(capsys.readouterr().out)
    assert list(map(astuple, read_annotations(copy))) == list(
        map(astuple, read_annotations(folder))
    )


def test_one_tasks_file_keeps_its_ids_and_videos(folder):
    (record,) = read_annotations(folder / "moving_count.json")
    assert (record.id, record.video, record.task) == ("v0.mp4_0", "v0.mp4", "moving_count")


def test_videos_of_one_name_are_not_confused(folder, tmp_path):
    first, *_, last = (record.video for record in read_annotations(folder))
    official = ["video/perception/videos/v0.mp4", "video/clevrer/video_validation/v0.mp4"]
    by_task = ["action_count/v0.mp4", "moving_count/v0.mp4"]
    for name, paths in dict(official=official, by_task=by_task).items():
        finder = touch(root := tmp_path / name, *paths)
        assert [finder.find(first), finder.find(last)] == [root / path for path in paths]
        assert touch(tmp_path / f"half of {name}", paths[0]).find(last) is None
    later = "video/data0613/clevrer/video_validation/v0.mp4"
    assert touch(tmp_path / "official", later).find(last) == tmp_path / "official" / official[1]
    assert touch(tmp_path / "later", later).find(last) == tmp_path / "later" / later
    flat = touch(tmp_path / "flat", "clips/v0.mp4")
    assert flat.find(first) == tmp_path / "flat/clips/v0.mp4"
    with pytest.warns(UserWarning, match="serve several tasks"):
        flat.find(last)


SUMMARY = dict(video="v", duration=9, question="Sum it up.", answer="Ducks.")
CAPTIONING = "Pick one.\nInformation A: a duck\nInformation B: a hen\nGenerated Caption:"
UNSUPPORTED = {
    "generation task of MLVU": [SUMMARY | dict(question_type="summary")],
    "TempCompass's captioning": {"v": {"action": [dict(question=CAPTIONING, answer="A. a duck")]}},
    "Perception Test's object_tracking": {"v": dict(metadata={}, object_tracking=[dict(id=0)])},
}


@pytest.mark.parametrize("reason", UNSUPPORTED)
def test_an_unsupported_file_is_refused_alone_and_left_out_of_a_folder(tmp_path, reason):
    tasks = {"1_plotQA": "plotQA", "2_needle": "findNeedle"}
    files = {name: rows(name, duration=9, question_type=kind) for name, kind in tasks.items()}
    folder = save(tmp_path / "f", other=UNSUPPORTED[reason], **files)
    with pytest.raises(UserError, match=reason):
        read_annotations(folder / "other.json")
    with pytest.warns(UserWarning, match=f"other.json is left out: .*{reason}"):
        assert [r.task for r in read_annotations(folder)] == ["plotQA"] * 2 + ["findNeedle"] * 2


def test_unsupported_rows_among_others_are_bad_rows_but_can_be_asked(read):
    mixed = [*rows("x", duration=9, question_type="count"), SUMMARY | dict(question_type="summary")]
    with pytest.raises(UserError, match="item 3: this is a generation task of MLVU"):
        read(mixed)
    assert len(read(mixed, columns={"answer": ""})) == 3


def test_a_file_that_is_no_task_does_not_change_the_average(folder):
    save(folder, action_count_old=rows("old"))
    with pytest.warns(UserWarning, match="action_count_old.json is left out: .* no task of"):
        assert {r.task for r in read_annotations(folder)} == {"action_count", "moving_count"}


OWN = [dict(video="v", question="Who?", answer="me")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (dict(train=OWN, val=OWN), "several splits"),
        (dict(action_count_train=rows("a"), moving_count_test=rows("b")), "several splits"),
        (dict(ducks=OWN, hens=OWN), "not the tasks of a known benchmark"),
        (dict(ducks=rows("a"), hens=rows("b")), "not the tasks of a known benchmark"),
        (
            dict(action_count=rows("a"), ego=rows("b", duration=9, question_type="ego")),
            r"several benchmarks \(mlvu, mvbench\)",
        ),
        ({"action_count": rows("a"), "Action Count": rows("b")}, "two files for the task"),
        (dict(action_count=rows("a"), moving_count=rows("b", question="")), '"question" is empty'),
        ({}, "holds no questions"),
    ],
)
def test_folders_that_are_not_one_benchmark(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read_annotations(save(tmp_path / "f", **files))


def log(path, task, replies, texts=True):
    """Write lmms-eval's log of one task, whose rows are numbered from 0."""
    lines = [
        dict(doc_id=n, filtered_resps=reply)
        | (dict(input=f"Watch.\nIs {task} {n} up?\n(A) up\n(B) down\nChoose.") if texts else {})
        for n, reply in enumerate(replies)
    ]
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def figures(paths, folder):
    file = read_annotation_file(folder)
    found = full_scores(file.records, read_predictions(paths, file.records, file.has_ids))
    return [round(found[name], 1) for name in ("accuracy", "accuracy_tasks", "missing", "unknown")]


def test_a_log_for_each_task(folder, tmp_path):
    logs = log(tmp_path / "a", "moving", "A"), log(tmp_path / "b", "count", "ABB")
    assert figures(logs, folder) == [50, 66.7, 0, 0]
    assert figures(logs[:1], folder) == [25, 50, 3, 0]


@pytest.mark.filterwarnings("ignore:.*matched by the order")
def test_a_log_without_texts_needs_its_task_in_its_name(folder, tmp_path):
    named = log(tmp_path / "samples_mvbench_moving_count.jsonl", "", "A", texts=False)
    assert figures([named], folder) == [25, 50, 3, 0]
    with pytest.raises(UserError, match="does not say which task"):
        figures([named.rename(tmp_path / "log")], folder)


def test_dumps_of_the_folder_and_of_its_files(folder, tmp_path):
    def dump(source):
        answers = [(Prediction(r.id, "up", 0), r) for r in read_annotations(source)]
        write_dump(path := tmp_path / f"{source.stem}.out", [dump_row(*pair) for pair in answers])
        return path

    assert figures([dump(folder)], folder) == [100, 100, 0, 0]
    assert figures(list(map(dump, folder.iterdir())), folder) == [100, 100, 0, 0]


@pytest.mark.parametrize("text", ["question", "prompt"])
@pytest.mark.parametrize("key", ["doc_id", "question_id"])
def test_a_log_of_another_benchmark_is_refused(tmp_path, key, text):
    asked = [row | dict(question_id=n) for n, row in enumerate(rows("count", 3))]
    folder = save(tmp_path / "f", action_count=asked, moving_count=rows("moving"))
    other = [{key: n, text: f"Who is number {n}?", "response": "A"} for n in range(20)]
    path = save(tmp_path, action_count=other) / "action_count.json"
    for source in (folder, folder / "action_count.json"):
        file = read_annotation_file(source)
        with pytest.raises(UserError, match=r"made from|none of the questions"):
            read_predictions([path], file.records, file.has_ids)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("mvbench", 800),
        ("mlvu", 745),
        ("tempcompass", 5536),
        ("tvbench", 437),
        ("activitynet", 8000),
    ],
)
def test_real_folders(real_data, name, count):
    file = read_annotation_file(real_data / "newer" / name).checked()
    assert (file.benchmark.name, len(file.records)) == (name, count)


def test_real_logs_of_three_tasks(real_data):
    logs = sorted((real_data / "logs").glob("tempcompass_video-llava*"))
    records = read_annotations(real_data / "newer/tempcompass")
    found = full_scores(records, read_predictions(logs, records, False))
    for task, right in {"multi-choice": 720, "yes_no": 1383, "caption_matching": 953}.items():
        assert found[f"accuracy/{task}"] * found[f"total/{task}"] / 100 == pytest.approx(right)
    for other in (*logs, real_data / "logs/lmms_eval_samples_scienceqa.jsonl"):
        with pytest.raises(UserError):
            read_predictions([other], read_annotations(real_data / "newer/mvbench"), False)
