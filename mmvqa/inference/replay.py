"""A checkpoint's test pipeline, run on one video with no dataset and no cache."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from mmvqa.checkpoints.loading import Restored
from mmvqa.checkpoints.vetting import registered
from mmvqa.datasets import transforms
from mmvqa.errors import UserError
from mmvqa.features.streams import StreamExtractor, stream_configs
from mmvqa.io.feature_files import FeatureFiles
from mmvqa.io.records import Record
from mmvqa.messages import printable, quoted
from mmvqa.models.encoders import HFImageExtractor
from mmvqa.registry import TRANSFORMS

Results = dict[str, Any]
Step = Callable[[Results], Results]


def _saved_steps(dataset: Mapping[str, Any]) -> list[dict[str, Any]]:
    return _saved_steps(dataset["dataset"]) if "dataset" in dataset else dataset["pipeline"]


def _extracting(restored: Restored, cache_keys: Sequence[str]) -> Step:
    """Return a step that extracts the features afresh, if they will be those of training."""
    settings = restored.config["features"]
    if settings.get("files"):
        names = ", ".join(printable(Path(file).name) for file in settings["files"])
        raise UserError(
            f"This model was trained on precomputed features ({names}), so it cannot read a "
            "video. Give features of that kind with --features FILE, and name a video by its id."
        )
    extractor = StreamExtractor(settings, restored.device)
    streams = extractor.streams, stream_configs(settings), settings["weights_hashes"]
    for stream, config, weights_hash in zip(*streams, strict=True):
        name = quoted(config.get("name") or config.get("checkpoint") or config["type"])
        if stream.weights_hash != weights_hash:
            raise UserError(
                f"The extractor {name} does not have the weights that this model was trained "
                "with. Put those back in its place."
            )
        # The other extractors' settings are all in the checkpoint. A hub model's are not, and
        # they may differ harmlessly: transformers words them differently between releases.
        if isinstance(stream.extractor, HFImageExtractor) and stream.key not in cache_keys:
            warnings.warn(
                f"The preprocessing or the settings of {name} have changed since this model was "
                "trained, or transformers has. Its features, and so the answers, may differ.",
                stacklevel=2,
            )

    def extract(results: Results) -> Results:
        clips, times = extractor.extract(results["filename"])
        return results | {"clips": clips, "clip_times": times}

    return extract


def _looking_up(restored: Restored, paths: Sequence[str | Path]) -> Step:
    """Return a step that reads precomputed features, if they have the widths of training."""
    files, kept = FeatureFiles(paths), restored.config["features"].get("streams")
    needed = restored.config["model"]["video_channels"]

    def look_up(results: Results) -> Results:
        video = results["record"].video
        try:
            streams = files.read(video)
        except UserError as error:
            raise UserError(
                f"The video {quoted(video)} has no usable features: {error}. With --features, a "
                "video is named by its id in those files, not by a file of its own."
            ) from error
        if kept is not None:
            streams = [streams[number] for number in kept if number < len(streams)]
        if (widths := [stream.shape[1] for stream in streams]) != needed:
            raise UserError(
                f"This model needs feature streams of widths {needed}, and {quoted(video)} has "
                f"{widths}. Give --features the files of every stream that it was trained on."
            )
        return results | {"clips": np.concatenate(streams, 1, dtype=np.float32), "clip_times": None}

    return look_up


def _without_chance(kind: Callable[..., Step], settings: Mapping[str, Any]) -> Step:
    """Build a step. A run with no test or validation split saves its training pipeline."""
    arguments = {key: value for key, value in settings.items() if key not in ("type", "_scope_")}
    if "random" in arguments:
        arguments["random"] = False
    if kind is transforms.FlipFrames and arguments.get("prob") != 1:
        arguments["prob"] = 0
    return kind(**arguments)


def _ignores_question(step: Step) -> bool:
    """Only mmvqa's own steps are known to."""
    own = step.__module__.startswith((__name__, transforms.__name__))
    return own and not isinstance(step, transforms.PackVQAInputs)


class Replay:
    """The saved pipeline in two parts: what is done once for a video, and then for each question.

    Args:
        restored: The checkpoint.
        features: Precomputed features, to read instead of video files.
    """

    def __init__(self, restored: Restored, features: Sequence[str | Path] | None) -> None:
        if features and not restored.config["features"]:
            raise UserError("This model reads pixels, so it cannot take --features.")
        steps: list[Step] = []
        for settings in _saved_steps(restored.config["dataset"]):
            kind = registered(TRANSFORMS, settings["type"])
            if kind is transforms.LoadFeatures and features:
                steps.append(_looking_up(restored, features))
            elif kind is transforms.LoadFeatures:
                steps.append(_extracting(restored, settings.get("cache_keys", ())))
            elif kind is transforms.KeepTrueSpans:
                warnings.warn(
                    "This model was trained on the true evidence alone. A new question has none, "
                    "so it gets the whole video, and may answer badly.",
                    stacklevel=2,
                )
            else:
                steps.append(_without_chance(kind, settings))
        self._per_video = list(takewhile(_ignores_question, steps))
        self._per_question = steps[len(self._per_video) :]

    def load(self, record: Record, filename: Path | None) -> Results:
        """Read the record's video."""
        results: Results = {"record": record, "filename": filename and str(filename)}
        for step in self._per_video:
            results = step(results)
        return results

    def finish(self, loaded: Results, record: Record) -> Results:
        """Return the model's input for a question about a loaded video, which is left as it is."""
        results = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in loaded.items()}
        results["record"] = record
        for step in self._per_question:
            results = step(results)
        return results
