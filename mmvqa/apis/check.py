"""What ``mmvqa check`` finds out about a dataset."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.annotations.reader import AnnotationFile
from mmvqa.io.records import Span, Windows, canonical_answer, normalize_answer
from mmvqa.io.video_finder import VideoFinder, find_mapping, video_key
from mmvqa.messages import printable
from mmvqa.progress import progress


@dataclass
class FileSummary:
    """The counts of one annotation file.

    Attributes:
        videos: Its videos, in order of first appearance.
        types: The number of questions of each type.
        tasks: The number of each task.
        options: The number of multiple-choice questions with each number of options.
        answers: The number of open questions with each answer, in the form that is compared.
        places: The number of multiple-choice questions whose right option is at each index.
        with_spans: The number of questions that have evidence spans.
        with_window: The number that are about a part of their video.
        odd_options: The ids of the questions that have only one option, or an empty one.
        spellings: Each group of answers that differ only in spelling, the commonest first.
    """

    videos: list[str]
    types: Counter[str]
    tasks: Counter[str]
    options: Counter[int]
    answers: Counter[str]
    places: Counter[int]
    with_spans: int
    with_window: int
    odd_options: list[str]
    spellings: list[list[str]]

    def covered_by(self, training: "FileSummary") -> int:
        """Return the number of open questions whose answer is among those of ``training``."""
        return sum(count for answer, count in self.answers.items() if answer in training.answers)


def summarize(file: AnnotationFile) -> FileSummary:
    """Count a file's videos, question types, options and answers."""
    records = file.records
    choices = [record for record in records if record.options]
    written = Counter(map(attrgetter("answer"), records)) - Counter(r.answer for r in choices)
    answers: Counter[str] = Counter()
    for answer, count in written.items():
        if answer is not None:
            answers[normalize_answer(answer)] += count
    spellings: dict[str, list[str]] = {}
    for answer, _ in answers.most_common():
        spellings.setdefault(canonical_answer(answer), []).append(answer)
    return FileSummary(
        videos=list(dict.fromkeys(map(attrgetter("video"), records))),
        types=Counter(r.type for r in records if r.type),
        tasks=Counter(r.task for r in records if r.task),
        options=Counter(len(r.options or ()) for r in choices),
        answers=answers,
        places=Counter(r.answer_index for r in choices if r.answer_index is not None),
        with_spans=sum(1 for r in records if r.spans),
        with_window=sum(1 for r in records if r.window),
        odd_options=[r.id for r in choices if r.options and (not r.options[1:] or "" in r.options)],
        spellings=[group for group in spellings.values() if len(group) > 1],
    )


def training_file(files: Sequence[AnnotationFile]) -> int:
    """Return the index of the first file with ``train`` in its name, or else 0."""
    return next((i for i, file in enumerate(files) if "train" in file.path.name.lower()), 0)


@dataclass
class VideoReport:
    """What became of each video.

    Attributes:
        paths: Where each video that was found is.
        missing: The videos that were not found.
        ambiguous: The message for each name that fits several videos.
        unreadable: The message for each file that does not decode.
        flawed: What a run would warn of, for each file that it would.
    """

    paths: dict[str, Path] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    flawed: list[str] = field(default_factory=list)


def check_videos(
    videos: Iterable[str], root: Path, annotations: Iterable[Path], windows: Windows
) -> VideoReport:
    """Find each video below ``root``, decode the whole of it, and see that it has its windows."""
    from mmvqa.io.video.frame_times import window_fault
    from mmvqa.io.video.reading import scan_video  # PyAV is slow to import
    from mmvqa.io.video.traits import inspect_video

    folders = [folder for path in annotations for folder in (path, path.parent)]
    finder = VideoFinder(root, find_mapping(*folders, root, root.absolute().parent))
    report = VideoReport()
    for video in dict.fromkeys(videos):
        try:
            path = finder.find(video)
        except UserError as error:
            report.ambiguous.append(str(error))
            continue
        if path is None:
            report.missing.append(video)
        else:
            report.paths[video] = path
    paths: dict[Path, list[Span | None]] = {}
    for video, path in report.paths.items():
        # The name of a link above a folder of frames may give their rate.
        paths.setdefault(path if path.is_dir() else path.resolve(), []).extend(
            windows.get(video, ())
        )
    with progress("Decoding videos", len(paths)) as show:
        for done, path in enumerate(paths, 1):
            try:
                times = scan_video(path)
                if note := inspect_video(path).note:
                    report.flawed.append(printable(f"{path} {note}.", 1000))
                if paths[path] and (fault := window_fault(path, paths[path], times)):
                    raise UserError(f"{path}: {fault}")
            except UserError as error:
                report.unreadable.append(printable(error, 1000))
            show(done)
    return report


def check_rates(files: Sequence[AnnotationFile], report: VideoReport) -> None:
    """Report folders of frames that would be read at another rate than their task's."""
    from mmvqa.io.video.folders import refuse_wrong_rates

    try:
        refuse_wrong_rates((record for file in files for record in file.records), report.paths)
    except UserError as error:
        report.unreadable.append(printable(error, 1000))


def shared_videos(
    summaries: Sequence[FileSummary], paths: dict[str, Path]
) -> dict[tuple[int, int], list[str]]:
    """Return the videos that each pair of files shares, however the files spell them."""
    if len(summaries) < 2:
        return {}
    paths = {video: path.resolve() for video, path in paths.items()}
    videos = [{paths.get(v) or video_key(v): v for v in summary.videos} for summary in summaries]
    shared = {
        (i, j): [video for key, video in videos[i].items() if key in videos[j]]
        for i, j in itertools.combinations(range(len(videos)), 2)
    }
    return {pair: names for pair, names in shared.items() if names}
