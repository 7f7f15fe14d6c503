"""The search for moments, as a function."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from mmvqa.devices import check_dtype, usable_device
from mmvqa.errors import UserError, check_choice
from mmvqa.evidence import IMAGE_MODEL
from mmvqa.evidence.readout import shortened
from mmvqa.features.search import VideoSearch
from mmvqa.features.speech import SPEECH_MODEL, Transcriber
from mmvqa.inference.finding import Finder
from mmvqa.inference.moment_files import moment_path, write_clip
from mmvqa.inference.questions import checked_text
from mmvqa.inference.recordings import Recording, Sidecars, recordings_in
from mmvqa.inference.table import check_output
from mmvqa.io.annotations.reader import files_read, read_with_table
from mmvqa.io.files import make_folder, refuse_overwriting
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.subtitles import SubtitleFinder
from mmvqa.io.video_finder import VideoFinder, find_mapping
from mmvqa.messages import clock_span
from mmvqa.models.pretrained.hub import DTYPES
from mmvqa.progress import progress
from mmvqa.visualization.notebook import ShownList
from mmvqa.visualization.pictures import save_picture

MOST_RESULTS = 1000
# The last search keeps its encoders alive, and the next borrows them.
_LAST: list[VideoSearch] = []


def finder_for(
    evidence_model: str | None = None,
    text_model: str | None = None,
    transcribe: bool = False,
    speech_model: str | None = None,
    index_frames: int | None = None,
    dtype: str | None = None,
    device: str | None = None,
) -> Finder:
    place = usable_device(device)
    check_dtype(dtype and check_choice("dtype", dtype, DTYPES), place)
    search = VideoSearch(evidence_model or IMAGE_MODEL, text_model, index_frames, dtype, place)
    _LAST[:] = [*_LAST[-1:], search]
    hears = transcribe or speech_model
    return Finder(search, Transcriber(speech_model or SPEECH_MODEL, place) if hears else None)


def _caption(moment: Mapping[str, Any]) -> str:
    when = clock_span(moment["start"], moment["end"])
    said = "".join(f' "{text}"' for *_, text in moment["quotes"])
    return f"{moment['video']}, {when} (score {moment['score']:.2f}){said}"


def find(
    text: str,
    paths: str | Path | Sequence[str | Path],
    *,
    top: int = 10,
    subtitles: str | Path | None = None,
    cut: str | Path | None = None,
    show_dir: str | Path | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Find which videos show or say something, and when. A video is indexed when first searched.

    The encoders stay loaded for the next call. An unreadable video is left out, with a warning.

    Args:
        text: What to look for, as a caption or a question. It may have words of time.
        paths: Videos, files of subtitles, and folders of these.
        top: The most moments to return.
        subtitles: One video's subtitles, or a folder of files that are named as the videos are.
            By default a video's are beside it, or in it.
        cut: Write a clip of each moment to this folder.
        show_dir: Write a few frames of each moment to this folder.
        **settings: ``transcribe``, ``evidence_model``, ``text_model``, ``speech_model``,
            ``index_frames``, ``dtype`` and ``device``, each as the flag of that name.

    Returns:
        The moments, best first, and none if nothing matches. Each is a dict of its ``video``, its
        ``start`` and ``end`` in seconds, its ``score`` from 0 to 1, the ``quotes`` that match as
        ``(start, end, text)``, a ``note``, and the paths of its ``clip`` and ``picture`` or None.
        A notebook shows their frames.

    Example:
        >>> find("a helicopter lands", "videos/", top=1)[0]["start"]
        812.0
    """
    text = checked_text(text, "The text to find")
    if not 1 <= top <= MOST_RESULTS:
        raise UserError(f"--top must be from 1 to {MOST_RESULTS}, not {top}.")
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given or "" in given:
        raise UserError("Give a video or a folder to search.")
    outputs = [Path(folder) for folder in (cut, show_dir) if folder is not None]
    recordings = recordings_in(
        list(map(Path, given)), Path(subtitles) if subtitles else None, outputs
    )
    for folder in outputs:
        make_folder(folder)
    found, moments = finder_for(**settings).find(text, recordings, top), ShownList()

    def picture(number: int) -> Image.Image | None:
        from mmvqa.visualization.evidence import draw_moment  # Matplotlib is slow to import.

        video, hit = found[number].recording.video, found[number].hit
        return draw_moment(video, hit[:2], _caption(moments[number])) if video else None

    with progress("Writing the moments", len(found) * bool(outputs), transient=True) as show:
        for number, one in enumerate(found):
            start, end, score = one.hit.moment
            moment = {"video": str(one.recording.path), "start": start, "end": end, "score": score}
            said = {"quotes": shortened(one.hit.quotes), "note": one.note}
            moments.append(moment | said | {"clip": None, "picture": None})
            if (video := one.recording.video) and cut is not None:
                moments[-1]["clip"] = str(write_clip(cut, number, video, (start, end)))
            if video and show_dir is not None and (image := picture(number)):
                save_picture(
                    image, path := moment_path(show_dir, number, video, (start, end), ".png")
                )
                moments[-1]["picture"] = str(path)
            show(number + 1)

    def figures() -> Iterator[tuple[str, Image.Image | None]]:
        for number, one in enumerate(found):
            image = picture(number)
            yield one.note or "" if image else _caption(moments[number]), image

    moments.figures = figures
    return moments


def find_rows(
    table: Path,
    videos: Path | None,
    subtitles: Path | None,
    out: Path | None,
    ann_options: Mapping[str, Any],
    **settings: Any,
) -> tuple[list[Prediction], list[Recording]]:
    """Find each row's moments in its own video, and write them to any ``out`` as a dump."""
    if out is not None:
        check_output(out)
    columns = {"answer": "", **ann_options.get("columns", {})}
    records = read_with_table(table, **{**ann_options, "columns": columns})[0].checked().records
    if out is not None:
        refuse_overwriting([out], files_read(table, ann_options), "--out")
        make_folder(out.parent, "Choose another --out.")
    root = videos or table.parent
    files = VideoFinder(root, find_mapping(table.parent, root, root.parent))
    texts, sidecars, recordings = subtitles and SubtitleFinder(subtitles), Sidecars(), []
    for record in records:
        video = files.find(record.video)
        text = texts.find(record, video) if texts else video and sidecars.best(video)
        recordings.append(Recording(video, text))
    found = finder_for(**settings).rows(records, recordings)
    if all(row.error for row in found):
        raise UserError(f"No row could be searched. {found[0].error} Give --videos or --subtitles.")
    if out is not None:
        write_dump(out, map(dump_row, found, records))
    return found, recordings
