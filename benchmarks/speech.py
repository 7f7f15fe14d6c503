"""Facts that are only spoken: whether they are found, and whether a chat model then answers."""

from pathlib import Path

from benchmarks.spoken import spoken_video
from benchmarks.timing import Figures, empty_cache
from mmvqa.apis import VideoQAInferencer, find
from mmvqa.evaluation.grounding import overlaps
from mmvqa.io.records import canonical_answer
from mmvqa.io.video_finder import videos_below


def measure(name: str, videos: Path, seed: int, dtype: str | None) -> Figures:
    """A fact is found if most of the first hit lies where it is said."""
    with empty_cache() as folder:
        records = spoken_video(videos_below(videos), video := folder / "spoken.mp4", seed)
        figures: Figures = {"facts": len(records), "found at the right time": 0}
        for record in records:
            for hit in find(record.question, video, top=1, transcribe=True, dtype=dtype):
                inside, _ = overlaps(record.spans or (), [(hit["start"], hit["end"])])
                figures["found at the right time"] += bool(inside[0] >= 0.5)
        questions = [record.question for record in records]
        for how, transcribe in ("without", False), ("with", True):
            ask = VideoQAInferencer(name, transcribe=transcribe, choice="letter", dtype=dtype)
            written = ask(video, questions)["predictions"]
            chosen = ask(video, questions, [r.options or () for r in records])["predictions"]
            figures[f"the open answer has the word, {how} the speech"] = sum(
                canonical_answer(r.answer or "") in canonical_answer(p["prediction"] or "").split()
                for r, p in zip(records, written, strict=True)
            )
            figures[f"right of four options, {how} the speech"] = sum(
                r.answer_index == p["prediction_index"]
                for r, p in zip(records, chosen, strict=True)
            )
    return figures
