"""A model and its pipeline, with no config and no dataset at hand."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from mmengine import ConfigDict
from mmengine.dataset import Compose

from mmvqa.checkpoints.budget import TensorBudget
from mmvqa.checkpoints.format import Checkpoint, load_weights, read_checkpoint, saved_config
from mmvqa.checkpoints.training_videos import Known, recorded_videos
from mmvqa.checkpoints.validation import validate_config
from mmvqa.config import pretrained
from mmvqa.config.checks import check_values
from mmvqa.config.inputs import model_files
from mmvqa.config.loading import load_config, shipped_configs
from mmvqa.config.pipelines import deterministic, with_feature_source
from mmvqa.config.splits import datasets_of, innermost
from mmvqa.devices import usable_device
from mmvqa.errors import UserError, explained
from mmvqa.features.extraction import ExtractedFeatures, video_source
from mmvqa.features.sources import VideoSource
from mmvqa.models.encoders import HFImageExtractor
from mmvqa.models.pretrained import ZeroShot
from mmvqa.registry import MODELS, building

Source = str | Path | Checkpoint
_WEIGHTS = (".pth", ".pt", ".ckpt")


@contextmanager
def _building(part: str, name: str) -> Iterator[None]:
    try:
        with building():
            yield
    except UserError:
        raise
    except Exception as error:  # The arguments are the file's, and can be wrong in any way.
        raise UserError(
            f"The {part} in {name} cannot be built ({error!r}). The file is damaged, or comes "
            "from a newer mmvqa."
        ) from error


@dataclass(frozen=True)
class LoadedModel:
    """A model that is ready to answer.

    Attributes:
        name: Where it came from.
        model: In eval mode, with every weight loaded.
        config: Its ``model``, ``features`` and ``dataset``, which are safe to build, and the
            ``splits`` that it was trained with, which are not vetted.
        by_name: Whether it came as a Hugging Face name or folder, which names no dataset.
        training_videos: The videos that a checkpoint says it was trained on.
    """

    name: str
    model: Any
    config: dict[str, Any]
    by_name: bool = False
    training_videos: Known = field(default_factory=set)

    @property
    def feature_files(self) -> Sequence[str]:
        """The precomputed features that it reads, if any."""
        return (self.config["features"] or {}).get("files") or ()

    @property
    def files(self) -> list[str]:
        """What may be a file or a folder that it reads."""
        parts = {part: self.config[part] for part in ("model", "features")}
        return [self.name, *model_files(parts)]

    @property
    def hub_models(self) -> dict[str, dict[str, Any]]:
        """The name and the revision of each part of a model that needs no training."""
        return (
            pretrained.hub_models(self.config["model"]) if isinstance(self.model, ZeroShot) else {}
        )

    @property
    def takes_options(self) -> bool | None:
        """Whether questions must have options, or must not. None if either will do."""
        return None if self.hub_models else self.model.head.reads_options

    def use_features(self, files: Sequence[str | Path]) -> None:
        """Read these precomputed features, in place of what it was trained on."""
        if not self.config["features"]:
            raise UserError(f"{self.name} reads pixels, so it cannot take --features.")
        self.config["features"]["files"] = files

    def pipeline(self) -> tuple[Compose, VideoSource]:
        """Return its test pipeline, and the source that this reads."""
        with _building("preprocessing", self.name):
            features, steps = self.config["features"], innermost(self.config["dataset"])["pipeline"]
            source = video_source(features, self.model.data_preprocessor.device)
            source.widths = self.config["model"].get("video_channels", [])
            if isinstance(source, ExtractedFeatures) and not self.hub_models:
                keys = [key for step in steps for key in step.get("cache_keys", ())]
                _check_extractors(source, features["weights_hashes"], keys)
            return Compose(with_feature_source(deterministic(steps), source=source)), source


def _check_extractors(source: ExtractedFeatures, hashes: list[str], keys: list[str]) -> None:
    for stream, weights_hash in zip(source.extractor.streams, hashes, strict=True):
        if stream.weights_hash != weights_hash:
            raise UserError(
                f"The extractor {stream.name} does not have the weights that this model was "
                "trained with. Put those back in its place."
            )
        # The other extractors' settings are all in the checkpoint. A hub model's are not, and
        # they may differ harmlessly: transformers words them differently between releases.
        if isinstance(stream.extractor, HFImageExtractor) and stream.key not in keys:
            warnings.warn(
                f"The preprocessing or the settings of {stream.name} have changed since this model "
                "was trained, or transformers has. Its features, and so the answers, may differ.",
                stacklevel=2,
            )


def _kind(source: Source) -> str:
    """Tell a ``"checkpoint"`` from a ``"config"``, and from a Hugging Face ``"name"`` or folder."""
    name, suffix = str(source), Path(str(source)).suffix
    if isinstance(source, Checkpoint) or (os.path.isfile(name) and suffix != ".py"):  # noqa: PTH113
        return "checkpoint"
    if suffix == ".py" or name in shipped_configs() or re.fullmatch(r"zeroshot_[\w-]+", name):
        return "config"
    if os.path.isdir(name):  # noqa: PTH112
        if not Path(name, "config.json").is_file():
            raise UserError(f"{name} is a folder without a Hugging Face model. Name a checkpoint.")
        return "name"
    on_hub = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@\S+)?", name) and suffix not in _WEIGHTS
    return "name" if on_hub else "checkpoint"


def load_model(
    source: Source,
    device: str | torch.device | None = None,
    evidence: bool | str = True,
    dtype: str | None = None,
) -> LoadedModel:
    """Build a model. No code from a checkpoint or from a Hugging Face model is run.

    Args:
        source: A checkpoint, a config that needs no training, or a Hugging Face name or folder.
        device: Where to put the model. By default the GPU, if there is one.
        evidence: For a pretrained model: whether to look for evidence, or the model to look with.
        dtype: For a pretrained model: its precision. By default bfloat16, if the device has it.

    Raises:
        UserError: If the file is damaged, or names anything but registered components.
    """
    place = usable_device(device)
    if (kind := _kind(source)) != "checkpoint":
        cfg = load_config(str(source)) if kind == "config" else pretrained.config_for(str(source))
        if not pretrained.is_zero_shot(cfg):
            raise UserError(f"{source} must be trained first. Give the checkpoint of its run.")
        pretrained.set_options(cfg, evidence, dtype)
        check_values(cfg)
        pretrained.complete(cfg, place)
        config = {"model": cfg.model, "features": cfg.get("features"), "splits": datasets_of(cfg)}
        config["dataset"] = cfg.test_dataloader.dataset
        with building(), explained("The config's model"):
            model = MODELS.build(cfg.model)
        return LoadedModel(str(source), model.to(place).eval(), config, kind == "name")
    checkpoint = read_checkpoint(source)
    config = saved_config(checkpoint)
    validate_config(config, checkpoint)
    with _building("model", checkpoint.path):
        with TensorBudget(checkpoint["state_dict"], checkpoint.path):
            model = MODELS.build(ConfigDict(config["model"]))
        load_weights(model, checkpoint["state_dict"], checkpoint.path)
    videos = recorded_videos(checkpoint)
    return LoadedModel(checkpoint.path, model.to(place).eval(), config, training_videos=videos)


def refuse_unused_options(
    models: Sequence[LoadedModel], evidence: bool | str, dtype: object
) -> None:
    if (evidence is not True or dtype) and not any(model.hub_models for model in models):
        raise UserError(pretrained.FOR_PRETRAINED)
