"""The options that every command takes for its models, and what they change in a config."""

import math
from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from mmvqa.config.splits import dataset_configs
from mmvqa.config.toolboxes import full_name
from mmvqa.errors import UserError
from mmvqa.features.index import check_budget
from mmvqa.features.speech import SPEECH_MODEL
from mmvqa.io.subtitles import SubtitleFinder
from mmvqa.models.pretrained import ChatVLM, Reader, ZeroShot
from mmvqa.models.pretrained.adapters import trained_here
from mmvqa.models.pretrained.hub import class_of, hub_name, is_hub_model
from mmvqa.models.pretrained.openai_client import Endpoint
from mmvqa.models.pretrained.prompts import as_template

FRAMES, MAX_FRAMES = 8, 1024
_MOST_AT_A_RATE = 256
CHOICES = ("letter", "likelihood", "rotations")
# Frames are shrunk only if they are larger than Full HD, or would take over 600 MB together.
_PIXELS_PER_FRAME, _PIXELS = 1920 * 1080, 200_000_000
# A user's prompt may well ask for sentences.
_TOKENS_WITH_A_PROMPT = 256
_HEADS = {"letter": "mmvqa.ReplyHead", "likelihood": "mmvqa.ReplyChoiceHead"}
_FOR_PRETRAINED = "--no-evidence, --evidence-model and --dtype are for pretrained models only."
FROM_A_FILE = "from a file"
"""Among the options that a model takes, this marks a repair file."""
_HELD = "A repair file holds its model's flags. To change them, run `mmvqa repair` again."
_TEXT, _SEARCH = ("subtitles", "transcribe", "speech_model"), ("text_model", "index_frames")
_UNTRAINED = (*_TEXT, *_SEARCH, "decline", "fps", "frames_as")
_SUITED = {
    "evidence": f"{_FOR_PRETRAINED} A server or a function gets evenly spaced frames.",
    "dtype": _FOR_PRETRAINED,
    "frames": "--frames is for models that write their answers, not for a trained head.",
    "fps": "--fps is for models that write their answers. A head's clips are fixed.",
    **dict.fromkeys(
        _TEXT,
        "--subtitles and --transcribe are for chat models and servers, and for finding a "
        "pretrained model's evidence in a video file. BLIP, trained heads and functions "
        "cannot read text.",
    ),
    **dict.fromkeys(
        _SEARCH,
        "--text-model and --index-frames are for finding a pretrained model's evidence in a "
        "video file.",
    ),
    "frames_as": "--frames-as is for local chat models.",
    "max_new_tokens": "--max-new-tokens is for models that write their answers.",
    "prompt": "--prompt is for chat models and servers. BLIP and trained heads follow none.",
    "letter": "--choice letter is for chat models and servers. Others cannot be shown options.",
    "rotations": "--choice rotations is for chat models and servers, which are shown options.",
    "decline": "--decline is for BLIP, chat models and servers, and not for a trained head.",
    "likelihood": "--choice likelihood is for BLIP and local chat models, which can score a reply.",
    "endpoint": "--endpoint needs the name of a model on that server.",
}


@dataclass(frozen=True)
class ModelOptions:
    """How to ask a model. Each is the flag of that name, and None leaves the model's setting.

    Attributes:
        default_frames: What a server or a function gets, without ``frames``.
        default_choice: That of a chat model which is given by name, without ``choice``.
    """

    evidence: bool | str = True
    dtype: str | None = None
    choice: str | None = None
    frames: int | None = None
    prompt: str | None = None
    max_new_tokens: int | None = None
    endpoint: Endpoint | None = None
    decline: bool = False
    fps: float | None = None
    subtitles: str | Path | None = None
    frames_as: str | None = None
    transcribe: bool = False
    speech_model: str | None = None
    text_model: str | None = None
    index_frames: int | None = None
    default_frames: int = FRAMES
    default_choice: str | None = None

    def __post_init__(self) -> None:
        for count in (self.frames, self.default_frames):
            if count is not None and not 1 <= count <= MAX_FRAMES:
                raise UserError(
                    f"The number of frames must be from 1 to {MAX_FRAMES}, not {count}."
                )
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise UserError(f"--fps must be a number above 0, not {self.fps:g}.")
        if self.max_new_tokens is not None and self.max_new_tokens < 1:
            raise UserError(f"--max-new-tokens must be at least 1, not {self.max_new_tokens}.")
        check_budget(self.index_frames)
        if self.frames_as not in (None, "video", "images"):
            raise UserError(f"--frames-as must be video or images, not {self.frames_as!r}.")
        if self.choice not in (None, *CHOICES):
            raise UserError(f"--choice must be one of {', '.join(CHOICES)}, not {self.choice!r}.")

    def unsuited(self, taken: Collection[str]) -> dict[str, str]:
        """Return each option that is set and is not among these, with what it is for."""
        given = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        left = [name for name in given if name not in taken and not name.startswith("default_")]
        if FROM_A_FILE in taken:
            return dict.fromkeys(left, _HELD)
        return {name: _SUITED[str(self.choice) if name == "choice" else name] for name in left}

    def require(self, taken: Collection[str]) -> None:
        """Refuse an option that would change nothing."""
        for reason in self.unsuited(taken).values():
            raise UserError(reason)

    @property
    def need_frames(self) -> bool:
        """Whether a fine-tuned checkpoint must be asked as a pretrained model, from the video."""
        return isinstance(self.evidence, str) or any(getattr(self, name) for name in _UNTRAINED)

    @property
    def reader_choice(self) -> str | None:
        """Rotations are a repair around a reader that chooses by letter."""
        return "letter" if self.choice == "rotations" else self.choice


def _set_reader(settings: dict[str, Any], kind: type[Reader], options: ModelOptions) -> set[str]:
    taken = {"frames", "max_new_tokens"}
    if options.max_new_tokens:
        settings["max_new_tokens"] = options.max_new_tokens
    if options.prompt is not None and kind.takes_prompts:
        for name in ("prompt", "choice_prompt", "letter_prompt"):
            settings[name] = as_template(options.prompt)
        request = options.endpoint.options if options.endpoint else {}
        if request.keys().isdisjoint({"max_tokens", "max_completion_tokens"}):
            settings.setdefault("max_new_tokens", _TOKENS_WITH_A_PROMPT)
        taken.add("prompt")
    if options.reader_choice in kind.choices:
        settings["choice"] = options.reader_choice
        taken.add("choice")
    return taken


def set_prompts(model: dict[str, Any], prompt: str | None, open_prompt: str | None) -> None:
    """Give a benchmark's prompts to a model that follows instructions, unless it has its own."""
    if not follows_prompts(model) or trained_here(model["reader"]):
        return
    reader = model["reader"]
    if prompt:
        reader.setdefault("letter_prompt", prompt)
    if open_prompt and "prompt" not in reader:
        reader["prompt"] = open_prompt
        if is_hub_model(reader):  # Its usual limit is for a single word.
            reader.setdefault("max_new_tokens", _TOKENS_WITH_A_PROMPT)


def _set_frames(model: dict[str, Any], steps: list[dict[str, Any]], options: ModelOptions) -> None:
    count = model["num_frames"] = options.frames or _MOST_AT_A_RATE
    rate = {"fps": options.fps} if options.fps else {}
    model.update(rate)
    for step in steps:
        if full_name(step) in ("mmvqa.SampleFrames", "mmvqa.SearchFrames"):
            step.update(rate)
        if full_name(step) == "mmvqa.SampleFrames":
            step["num_frames"] = max(step["num_frames"], count) if model.get("evidence") else count
        elif full_name(step) == "mmvqa.DecodeFrames" and step.get("max_pixels"):
            step["max_pixels"] = max(step["max_pixels"], min(count * _PIXELS_PER_FRAME, _PIXELS))


def follows_prompts(model: dict[str, Any]) -> bool:
    """Say whether a model needs no training and takes instructions, and so subtitles too."""
    return issubclass(kind := class_of(model.get("reader")), Reader) and kind.takes_prompts


def set_text_and_search(config: Any, options: ModelOptions) -> set[str]:
    """Have a zero-shot config's pipelines load and search text. Return the options that suit it."""
    added = []
    if options.subtitles is not None:
        SubtitleFinder(options.subtitles)
        added.append(
            {"type": "mmvqa.LoadSubtitles", "path": str(Path(options.subtitles).absolute())}
        )
    if options.transcribe or options.speech_model:
        added.append({"type": "mmvqa.LoadSpeech", "model": options.speech_model or SPEECH_MODEL})
    model, taken = config["model"], set[str]()
    for _, dataset in dataset_configs(config):
        steps = dataset.get("pipeline") or []
        for step in steps if model.get("evidence") else ():
            if full_name(step) == "mmvqa.SearchFrames":
                step.update({name: value for name in _SEARCH if (value := getattr(options, name))})
                taken |= {*_SEARCH, *_TEXT}
        if added and (taken or follows_prompts(model)):
            kinds = {step["type"] for step in added}
            dataset["pipeline"] = [*added, *(s for s in steps if full_name(s) not in kinds)]
            taken |= set(_TEXT)
    return taken


def _set_evidence(model: dict[str, Any], evidence: bool | str, is_plain: bool) -> set[str]:
    if evidence is False:
        model["evidence"] = None
    elif is_plain:
        return set()
    elif evidence is not True:
        model["evidence"] = {"type": "mmvqa.ImageTextMatcher", **hub_name(str(evidence))}
    return {"evidence"}


def add_premise_check(config: Any) -> None:
    """Have a config's model decline what is not in the video."""
    repairs = config.get("repairs") or []
    if "mmvqa.CheckPremise" not in map(full_name, repairs):
        config["repairs"] = [*repairs, {"type": "mmvqa.CheckPremise"}]


def set_options(
    config: Any, steps: list[dict[str, Any]], options: ModelOptions, is_plain: bool
) -> set[str]:
    """Change a config's model, features and repairs, and return the options that suit it.

    Args:
        config: Of any model.
        steps: Those of its pipelines.
        options: What to set.
        is_plain: Whether it was set up as a server or a function, which are given no evidence.
    """
    model, taken = config["model"], {"endpoint"} if is_plain and options.endpoint else set()
    if issubclass(class_of(model), ZeroShot):
        taken |= _set_evidence(model, options.evidence, is_plain)
        if options.dtype and any(is_hub_model(model.get(part)) for part in ("reader", "evidence")):
            model["dtype"] = options.dtype
            taken.add("dtype")
        if issubclass(kind := class_of(model.get("reader")), Reader):
            taken |= _set_reader(model["reader"], kind, options)
            if options.frames_as and issubclass(kind, ChatVLM):
                model["reader"].pop("video", None)
                model["reader"].update({"video": True} if options.frames_as == "video" else {})
                taken.add("frames_as")
            if options.frames or options.fps:
                _set_frames(model, steps, options)
                taken.add("fps")
            if options.decline:
                add_premise_check(config)
                taken.add("decline")
        taken |= set_text_and_search(config, options)
    elif tuned := getattr(class_of(model.get("backbone")), "reader_class", None):
        taken |= _set_reader(model["backbone"], tuned, options)
        if "choice" in taken:  # Neither head has any weights.
            model["head"]["type"] = _HEADS[str(options.reader_choice)]
        if options.frames:
            config["features"]["num_clips"] = options.frames
    if "choice" in taken and (options.choice == "rotations" or config.get("repairs")):
        others = [r for r in config.get("repairs") or () if full_name(r) != "mmvqa.Rotations"]
        config["repairs"] = [{"type": "mmvqa.Rotations"}] * (options.choice == "rotations") + others
    return taken
