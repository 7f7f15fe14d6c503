"""What the page says of its model, and the example that it offers."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.config.splits import innermost
from mmvqa.config.toolboxes import full_name
from mmvqa.datasets.planted.render import encode, render
from mmvqa.datasets.planted.script import write_script
from mmvqa.inference.text_notes import text_notes
from mmvqa.io.records import Record
from mmvqa.messages import printable, quoted
from mmvqa.models.heads import CountHead

_ANSWERS_SHOWN = 8
_QUESTIONS = ("what is the man doing?", "what is in the video?", "who is there?", "what is it?")
_COUNTING = ("how many times does the man jump?",)
_SHOT_FRAMES = 20
# A background, a colour, and a number of corners.
_SHOTS = (("#f3e9c6", "#1d9e3f", 4), ("#dcecf7", "#e02424", 90), ("#23262d", "#3b74f0", 3))


@dataclass(frozen=True)
class PageExample:
    """A question to try, and the name and the bytes of a video that the model can make sense of."""

    question: str | None
    options: tuple[str, ...] = ()
    file: str | None = None
    video: bytes = b""


def _shapes() -> bytes:
    """Draw a GIF in which a square, a ball and a triangle cross the picture in turn."""
    frames, file = [], io.BytesIO()
    for background, color, corners in _SHOTS:
        for step in range(_SHOT_FRAMES):
            frames.append(Image.new("RGB", (640, 360), background))
            circle = 150 + 18 * step, 180, 100
            ImageDraw.Draw(frames[-1]).regular_polygon(circle, corners, fill=color)
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=100)
    return file.getvalue()


def example_for(loaded: LoadedModel) -> PageExample:
    """A model that was trained from scratch knows its own footage alone, so most get no video."""
    model, reads_files = loaded.model, not loaded.feature_files
    if reads_files and loaded.reader is not None:
        options = ("green", "red", "blue") if loaded.takes_options else ()
        return PageExample("what color is the circle?", options, "shapes.gif", _shapes())
    if reads_files and full_name(innermost(loaded.config["dataset"])) == "mmvqa.PlantedDataset":
        script, file = write_script("none", 0, "test", 0), io.BytesIO()
        encode(render(script), file)
        return PageExample(script.question, (), "planted.mp4", file.getvalue())
    questions = _COUNTING if isinstance(getattr(model, "head", None), CountHead) else _QUESTIONS
    readable = (text for text in questions if not text_notes(model, Record("", "", text)))
    return PageExample(next(readable, None))


def _abilities(loaded: LoadedModel, hears: bool) -> str:
    model = loaded.model
    if loaded.takes_options:
        return "It picks one of the options that you give."
    if loaded.reader is not None:
        choice = ", or picks one of your options" * (loaded.takes_options is None)
        sound = "It also searches what is said" if hears else "It hears no sound"
        return f"It answers in a word or two about what can be seen{choice}. {sound}."
    if loaded.takes_options is None:
        return "It finds the evidence for a question, and answers only if you give options."
    if (vocabulary := getattr(model.head, "vocabulary", None)) is None:
        return "It answers open questions like those that it was trained on."
    listed = ", ".join(map(quoted, vocabulary.answers[:_ANSWERS_SHOWN]))
    start = ", such as" if len(vocabulary) > _ANSWERS_SHOWN else ":"
    return (
        f"Whatever you ask, it picks one of its {len(vocabulary):,} training answers{start} "
        f"{listed}."
    )


def _parts(loaded: LoadedModel) -> str:
    if loaded.is_zero_shot:
        finder = loaded.hub_models.get("evidence")
        found = f"{_short(finder['name'])} finds the evidence" if finder else "It marks no evidence"
        return f"Pretrained. {found}."
    config = loaded.config["model"]
    method, backbone = (part["type"].rpartition(".")[2] for part in (config, config["backbone"]))
    if loaded.reader is not None:
        return f"Fine-tuned as {method} from {_short(config['backbone']['name'])}."
    return f"Trained as {method} on {backbone}."


def _short(name: str) -> str:
    """A visitor need not learn the server's folders."""
    return printable(Path(name).resolve().name if Path(name).exists() else name)


def introduce(loaded: LoadedModel, hears: bool) -> dict[str, Any]:
    name = loaded.hub_models.get("reader", {}).get("name", loaded.name)
    return {
        "name": _short(name),
        "about": f"{_parts(loaded)} {_abilities(loaded, hears)}",
        "takes_options": loaded.takes_options,
    }
