"""A model and its pipeline, with no config and no dataset at hand."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine import ConfigDict
from mmengine.dataset import Compose

from mmvqa.checkpoints.format import Checkpoint, load_weights, read_checkpoint, saved_config
from mmvqa.checkpoints.vetting import vet
from mmvqa.config.pipelines import deterministic, with_feature_source
from mmvqa.config.splits import innermost
from mmvqa.devices import usable_device
from mmvqa.errors import UserError
from mmvqa.features.extraction import ExtractedFeatures, video_source
from mmvqa.features.sources import VideoSource
from mmvqa.models.encoders import HFImageExtractor
from mmvqa.registry import MODELS, building

Source = str | Path | Checkpoint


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
    """

    name: str
    model: Any
    config: dict[str, Any]

    @property
    def feature_files(self) -> Sequence[str]:
        """The precomputed features that it reads, if any."""
        return (self.config["features"] or {}).get("files") or ()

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
            source.widths = self.config["model"]["video_channels"]
            if isinstance(source, ExtractedFeatures):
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


def load_model(source: Source, device: str | torch.device | None = None) -> LoadedModel:
    """Build the model that a checkpoint describes, without running any code from the file.

    Args:
        source: The checkpoint.
        device: Where to put the model. By default the GPU, if there is one.

    Raises:
        UserError: If the file is damaged, or names anything but registered components.
    """
    place, checkpoint = usable_device(device), read_checkpoint(source)
    config = saved_config(checkpoint)
    vet(config, checkpoint)
    with _building("model", checkpoint.path):
        model = MODELS.build(ConfigDict(config["model"]))
        load_weights(model, checkpoint["state_dict"], checkpoint.path)
    return LoadedModel(checkpoint.path, model.to(place).eval(), config)
