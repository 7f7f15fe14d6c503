"""A model and its pipeline, with no config and no dataset at hand."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from mmengine import Config, ConfigDict
from mmengine.dataset import Compose

from mmvqa.checkpoints.adapters import adapted_on, as_pretrained, is_tuned_checkpoint
from mmvqa.checkpoints.budget import TensorBudget
from mmvqa.checkpoints.format import Checkpoint, load_weights, read_checkpoint, saved_config
from mmvqa.checkpoints.repair_file import RepairFile, is_repair_file, read_repair_file
from mmvqa.checkpoints.training_videos import Known, recorded_videos
from mmvqa.checkpoints.validation import validate_config
from mmvqa.config import pretrained
from mmvqa.config.adapters import is_adapter_folder
from mmvqa.config.checks import check_values, flatten
from mmvqa.config.inputs import model_files
from mmvqa.config.loading import load_config, shipped_configs
from mmvqa.config.model_options import FROM_A_FILE, ModelOptions, set_options
from mmvqa.config.pipelines import deterministic, with_feature_source
from mmvqa.config.splits import datasets_of, innermost
from mmvqa.devices import usable_device
from mmvqa.errors import UserError, explained
from mmvqa.features.extraction import ExtractedFeatures, video_source
from mmvqa.features.sources import VideoSource
from mmvqa.io.cache.store import digest
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.files import files_named_by
from mmvqa.models.encoders import HFImageExtractor
from mmvqa.models.pretrained import Reader, ZeroShot
from mmvqa.models.pretrained.function import Function, name_of
from mmvqa.models.pretrained.reader import reader_of
from mmvqa.models.repairs.base import wrapped
from mmvqa.registry import MODELS, building
from mmvqa.structures.answerer import Answerer, ModelAnswerer

Source = str | Path | Checkpoint | Function
Device = str | torch.device | None
_NAMES_NO_FILE = re.compile(r"(?:type|prompt|choice|dtype|revision)$")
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
            ``splits`` that it was trained with, which are not validated.
        by_name: Whether it came with no config, and so names no dataset.
        training_videos: The videos that a checkpoint says it was trained on.
        options_taken: Which of the ``ModelOptions`` that it was loaded with suit it.
        checkpoint: The file of its weights, if it has one.
        options: How it is asked.
    """

    name: str
    model: Any
    config: dict[str, Any]
    by_name: bool = False
    training_videos: Known = field(default_factory=set)
    options_taken: set[str] = field(default_factory=set)
    checkpoint: str | None = None
    options: ModelOptions = field(default_factory=ModelOptions)

    @property
    def repairs(self) -> list[dict[str, Any]]:
        """The configs of the repairs around it, the first innermost."""
        return self.config.get("repairs") or []

    def unrepaired(self) -> "LoadedModel":
        return replace(self, config=self.config | {"repairs": []})

    def answerer(self, model: Answerer | None = None) -> Answerer:
        """Return the model inside its repairs, or something that answers in its place."""
        return wrapped(model or ModelAnswerer(self.model), self.repairs)

    @property
    def weight_files(self) -> list[Path]:
        """Its checkpoint, and the files that any of its settings names."""
        elsewhere = self.reader and self.reader.describe()  # A server's names are no files here.
        settings = (
            value
            for key, value in flatten(self.config["model"])
            if not _NAMES_NO_FILE.search(key) and not (elsewhere and key.startswith("reader."))
            # A checkpoint's lists are vocabularies.
            if self.is_zero_shot or not isinstance(value, list | tuple)
        )
        return files_named_by([self.checkpoint, *settings])

    def weights_hash(self) -> str:
        """Return what pins it, besides the revisions in its config, wherever its files are."""
        hashes = sorted(map(fingerprint, self.weight_files))
        return digest([hashes, self.reader and self.reader.fingerprint()])

    @property
    def reader(self) -> Reader | None:
        """What writes its answers, if anything does."""
        return reader_of(self.model)

    @property
    def is_zero_shot(self) -> bool:
        return isinstance(self.model, ZeroShot)

    @property
    def feature_files(self) -> Sequence[str]:
        """The precomputed features that it reads, if any."""
        return (self.config["features"] or {}).get("files") or ()

    @property
    def files(self) -> list[str]:
        """What may be a file or a folder that it reads."""
        parts = {part: self.config[part] for part in ("model", "features")}
        return [self.name, self.checkpoint or self.name, *model_files(parts)]

    @property
    def hub_models(self) -> dict[str, dict[str, Any]]:
        """The name and the revision of each part of a model that needs no training."""
        return pretrained.hub_models(self.config["model"])

    @property
    def takes_options(self) -> bool | None:
        """Whether questions must have options, or must not. None if either will do."""
        if self.is_zero_shot or (self.reader and self.reader.choice == "letter"):
            return None
        return self.model.head.reads_options

    def describe(self) -> dict[str, Any]:
        """Return its ``kind``, the ``path`` or name that it came by, and what else tells it."""
        described = self.reader.describe() if self.reader else {}
        if FROM_A_FILE in self.options_taken:
            return described | {"kind": "repaired", "path": self.name, "repairs": self.repairs}
        if described:
            return described
        method = self.config["model"]["type"].removeprefix("mmvqa.")
        found: dict[str, Any] = {"kind": "checkpoint", "path": self.name, "method": method}
        if self.is_zero_shot:
            found |= {"kind": "pretrained", "pretrained": self.hub_models}
            found["dtype"] = self.config["model"]["dtype"]
        return found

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
            if isinstance(source, ExtractedFeatures) and not self.is_zero_shot:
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


def source_kind(source: Source) -> str:
    """Tell a ``"checkpoint"`` from a ``"config"``, and from a ``"name"`` with neither."""
    if callable(source):
        return "name"
    name, suffix = str(source), Path(str(source)).suffix
    if isinstance(source, Checkpoint) or (os.path.isfile(name) and suffix != ".py"):  # noqa: PTH113
        return "checkpoint"
    if suffix == ".py" or name in shipped_configs() or re.fullmatch(r"zeroshot_[\w-]+", name):
        return "config"
    if os.path.isdir(name):  # noqa: PTH112
        if not Path(name, "config.json").is_file() and not is_adapter_folder(name):
            raise UserError(f"{name} is a folder without a Hugging Face model. Name a checkpoint.")
        return "name"
    on_hub = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@\S+)?", name) and suffix not in _WEIGHTS
    return "name" if on_hub or pretrained.is_reader(name) else "checkpoint"


def is_name(source: str, options: ModelOptions) -> bool:
    """Say whether a text names a model that is neither a checkpoint nor a config."""
    if is_repair_file(source):
        return False
    if options.endpoint is None:
        return source_kind(source) == "name"
    # A server's names can be anything, such as the file that llama.cpp has loaded.
    is_ours = os.path.isfile(source) or source.endswith((".pth", ".py"))  # noqa: PTH113
    return source.endswith(".gguf") or not (is_ours or source in shipped_configs())


def reader_in(source: Any, options: ModelOptions) -> dict[str, Any] | None:
    """Return a fine-tuned checkpoint as a reader, if the options are a pretrained model's."""
    return as_pretrained(source) if options.need_frames and is_tuned_checkpoint(source) else None


def config_of(cfg: Config) -> dict[str, Any]:
    """Return the ``config`` of a ``LoadedModel``."""
    config = {"model": cfg.model, "features": cfg.get("features"), "splits": datasets_of(cfg)}
    repairs = {"repairs": cfg.repairs} if cfg.get("repairs") else {}
    return config | {"dataset": cfg.test_dataloader.dataset} | repairs


def _build_zero_shot(cfg: Config, device: Device) -> ZeroShot:
    cfg.device, place = device, usable_device(device)
    check_values(cfg)
    pretrained.complete(cfg, place)
    with building(), explained("The config's model"):
        return MODELS.build(cfg.model).to(place).eval()


def _load_zero_shot(
    source: Source, reader: Any, device: Device, options: ModelOptions, label: str | None
) -> LoadedModel:
    """``reader`` is what ``configure`` takes, or None if the source is a config."""
    name = name_of(source) if callable(source) else str(source)
    cfg = load_config(pretrained.BY_NAME if reader else name)
    if not pretrained.is_zero_shot(cfg):
        raise UserError(f"{name} must be trained first. Give the checkpoint of its run.")
    taken = pretrained.configure(cfg, options, reader)
    if callable(source):
        cfg.model.reader.name = label
    model = _build_zero_shot(cfg, device)
    videos = adapted_on(cfg.model)
    return LoadedModel(name, model, config_of(cfg), bool(reader), videos, taken, None, options)


def _load_checkpoint(source: Any, device: Device, options: ModelOptions) -> LoadedModel:
    checkpoint, place = read_checkpoint(source), usable_device(device)
    config, path = saved_config(checkpoint), checkpoint.path
    validate_config(config, checkpoint)
    config.pop("repairs", None)
    with _building("model", path):
        taken = set_options(config, [], options, False)
        with TensorBudget(checkpoint["state_dict"], path):
            model = MODELS.build(ConfigDict(config["model"]))
        load_weights(model, checkpoint["state_dict"], path)
    videos = recorded_videos(checkpoint)
    return LoadedModel(path, model.to(place).eval(), config, False, videos, taken, path, options)


def _load_repaired(file: RepairFile, device: Device, options: ModelOptions) -> LoadedModel:
    if file.checkpoint is not None:
        loaded = _load_checkpoint(file.checkpoint, device, file.flags)
        config = loaded.config | {"repairs": file.repairs}
        loaded = replace(loaded, name=file.path, config=config, options_taken={FROM_A_FILE})
    else:
        taken = file.configure(cfg := load_config(pretrained.BY_NAME), options)
        model = _build_zero_shot(cfg, device)
        videos = adapted_on(cfg.model)
        loaded = LoadedModel(file.path, model, config_of(cfg), True, videos, taken, None, options)
    file.check_weights(loaded.weights_hash())
    return loaded


def load_model(
    source: Source,
    device: Device = None,
    options: ModelOptions | None = None,
    label: str | None = None,
) -> LoadedModel:
    """Build a model. No code from a checkpoint, a repair file or a Hugging Face model is run.

    Args:
        source: One of those, a config that needs no training, a registered reader's name, or a
            function. With an endpoint, a name on that server.
        device: Where to put the model. By default the GPU, if there is one. ``"auto"`` spreads
            a chat model over all GPUs.
        options: How to ask it. Those that do not suit it are left out.
        label: What messages call a function.

    Raises:
        UserError: If the file is damaged, or names anything but registered components.
    """
    usable_device(device)
    options = options or ModelOptions()
    if is_repair_file(source):
        loaded = _load_repaired(read_repair_file(source), device, options)
    elif (kind := "name" if options.endpoint else source_kind(source)) != "checkpoint":
        name = source if callable(source) else str(source)
        loaded = _load_zero_shot(source, name if kind == "name" else None, device, options, label)
    elif reader := reader_in(source, options):
        loaded = _load_zero_shot(source, reader, device, options, label)
    else:
        loaded = _load_checkpoint(source, device, options)
    loaded.answerer()  # A mistake in a repair must not wait for the first question.
    return loaded
