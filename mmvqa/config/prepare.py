"""Everything that must happen before a Runner can be built."""

import copy
import os
import sys
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine import Config, ConfigDict
from mmengine.registry import DefaultScope

from mmvqa.checkpoints.format import read_checkpoint, saved_config
from mmvqa.checkpoints.vetting import vet
from mmvqa.config.splits import dataset_configs
from mmvqa.datasets import VideoQADataset
from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.features.extraction import ExtractedFeatures
from mmvqa.features.sources import Faults, Pixels, PrecomputedFeatures, VideoSource
from mmvqa.io.records import Record
from mmvqa.messages import listing, printable
from mmvqa.models.encoders import HFTextEncoder
from mmvqa.models.encoders.text import Text
from mmvqa.models.preprocessor import option_texts
from mmvqa.registry import DATASETS, MODELS

_FITTED_PARTS = ("head", "text_encoder")


@dataclass
class _Split:
    config: ConfigDict
    records: list[Record]
    videos: dict[str, Path | None]


def _component(settings: Mapping[str, Any]) -> Any:
    component = MODELS.get(settings["type"])
    if component is None:
        raise UserError(f"No model component is registered as {settings['type']!r}.")
    return component


def _dataset(config: ConfigDict) -> VideoQADataset:
    return DATASETS.build({**config, "pipeline": [], "lazy_init": True, "serialize_data": False})


def _read_split(config: ConfigDict) -> _Split:
    dataset = _dataset(config)
    dataset.full_init()
    files = {item["record"].video: item["filename"] for item in dataset.data_list}
    videos = {video: Path(file) if file else None for video, file in files.items()}
    return _Split(config, [item["record"] for item in dataset.data_list], videos)


def _video_source(cfg: Config) -> VideoSource:
    if cfg.get("features") is None:
        return Pixels()
    if cfg.features.get("files"):
        return PrecomputedFeatures(cfg.features)
    return ExtractedFeatures(cfg.features)


def _videos(splits: Mapping[str, _Split], without: Container[str] = ()) -> dict[str, Path | None]:
    pairs = (pair for split in splits.values() for pair in split.videos.items())
    return {video: path for video, path in pairs if video not in without}


def _refuse_bad_videos(cfg: Config, splits: Mapping[str, _Split], bad: Faults, advice: str) -> None:
    """Stop for any bad video that the config does not allow to be skipped."""
    train = splits.get("train")
    may_skip = cfg.get("skip_bad_videos") and train and train.videos.keys() - bad.keys()
    items = {
        f"{video} ({split.config.get('split', name)}): {bad[video]}": name
        for name, split in splits.items()
        for video in split.videos
        if video in bad and not (name == "train" and may_skip)
    }
    if not items:
        return
    if "train" in items.values() and not cfg.get("skip_bad_videos"):
        advice += " To train without them, add --cfg-options skip_bad_videos=True."
    if set(items.values()) - {"train"}:
        advice += " Validation and test videos are never skipped: every question counts."
    raise UserError(f"{len(items)} video(s) cannot be used:\n{listing(items)}\n{advice}")


def _skip_videos(train: _Split, bad: Faults) -> None:
    kept = [record for record in train.records if record.video not in bad]
    reasons = listing(printable(f"{video}: {reason}", 1000) for video, reason in bad.items())
    if os.environ.get("LOCAL_RANK", "0") == "0":
        print(
            f"Skipping {len(bad)} of {len(train.videos)} training videos, and their "
            f"{len(train.records) - len(kept)} questions:\n{reasons}",
            file=sys.stderr,
        )
    train.config.exclude_videos = sorted({*train.config.get("exclude_videos", ()), *bad})
    train.records = kept


def _derive_from_data(cfg: Config, records: Sequence[Record]) -> None:
    if unanswered := [record.id for record in records if record.answer is None]:
        raise UserError(f"These training questions have no answer:\n{listing(unanswered)}")
    if cfg.model.head.type == "auto":
        has_options = any(record.options for record in records)
        cfg.model.head.type = "mmvqa.MultipleChoiceHead" if has_options else "mmvqa.OpenEndedHead"
    for part in _FITTED_PARTS:
        settings = cfg.model[part]
        settings.update(_component(settings).derive(records, settings))


def _vet_part(name: str, settings: Mapping[str, Any], path: str | Path) -> None:
    """Refuse settings from a checkpoint that would import or run anything."""
    try:
        vet({"model": {"type": "mmvqa.ERM", name: settings}, "features": None, "dataset": None})
    except UserError as error:
        raise UserError(f"{path} is refused: its {error}") from error


def _derive_from_checkpoint(cfg: Config, saved: Mapping[str, Any], path: str | Path) -> None:
    if cfg.model.head.type == "auto":
        _vet_part("head", saved["model"]["head"], path)
        cfg.model.head.type = saved["model"]["head"]["type"]
    for part in _FITTED_PARTS:
        settings, trained = cfg.model[part], saved["model"][part]
        derived = _component(settings).derived
        if not set(derived) <= set(trained):
            raise UserError(
                f"{path} was trained with a {trained['type']}, and the config has a "
                f"{settings.type}. Use the config that it was trained with."
            )
        settings.update({key: trained[key] for key in derived})
        if issubclass(_component(settings), HFTextEncoder):
            _vet_part(part, settings, path)


def _check_same_features(cfg: Config, saved: Mapping[str, Any], path: str | Path) -> None:
    before, now = saved["model"].get("video_channels"), cfg.model.get("video_channels")
    advice = "Use the features that it was trained on."
    if before != now:
        raise UserError(f"{path} needs feature streams of widths {before}, not {now}. {advice}")
    if saved["features"] and cfg.get("features"):
        before, now = saved["features"].get("weights_hashes"), cfg.features.weights_hashes
        if before and now and before != now:
            raise UserError(f"{path} was trained with other extractor weights. {advice}")
        if now and not before:
            files = saved["features"]["files"]
            raise UserError(
                f"{path} was trained on precomputed features ({', '.join(files)}), "
                "not on extracted ones. Give them with --features."
            )


def _texts(cfg: Config, splits: Mapping[str, _Split]) -> list[Text]:
    records = [record for split in splits.values() for record in split.records]
    texts: list[Text] = [record.question for record in records]
    if _component(cfg.model.head).reads_options:
        texts += [text for record in records for text in option_texts(record)]
    return list(dict.fromkeys(texts))


def prepare_config(
    cfg: Config, *, splits: Sequence[str] | None = None, checkpoint: str | Path | None = None
) -> Config:
    """Check the data, cache missing features, and fill in what the model needs from the data.

    Every rank calls this, before the process group starts, and they share the extraction.

    Args:
        cfg: The config. It is not changed.
        splits: The dataloaders to prepare, among ``"train"``, ``"val"`` and ``"test"``. By default
            all, but the test split only if its annotations exist.
        checkpoint: Take the vocabularies from this file. Otherwise they come from the training
            split.

    Returns:
        An ordinary config, which any Runner accepts.
    """
    cfg = copy.deepcopy(cfg)
    saved = saved_config(read_checkpoint(checkpoint)) if checkpoint is not None else None
    # Building an extractor must not move the random state that a caller has seeded.
    with DefaultScope.overwrite_default_scope("mmvqa"), torch.random.fork_rng(devices=[]):
        configs = dict(dataset_configs(cfg))
        if cfg.get("features") and cfg.features.get("files"):
            for config in configs.values():
                config.video_dir = None
        if splits is None:
            has_test = "test" in configs and _dataset(configs["test"]).annotation_path().exists()
            splits = [name for name in configs if name != "test" or has_test]
        read = {name: _read_split(configs[name]) for name in splits if name in configs}

        # The quick checks come first, so that a mistake does not wait for the extraction.
        source = _video_source(cfg)
        bad = source.find_missing(_videos(read))
        _refuse_bad_videos(cfg, read, bad, source.advice)
        if checkpoint is not None and saved is not None:
            _derive_from_checkpoint(cfg, saved, checkpoint)
        else:
            _derive_from_data(cfg, (read.get("train") or _read_split(configs["train"])).records)
        texts = _texts(cfg, read)

        bad |= source.load(_videos(read, without=bad))
        _refuse_bad_videos(cfg, read, bad, source.advice)
        if bad:
            _skip_videos(read["train"], bad)
            if saved is None:
                _derive_from_data(cfg, read["train"].records)
        source.write_to(cfg)
        if checkpoint is not None and saved is not None:
            _check_same_features(cfg, saved, checkpoint)
        settings = cfg.model.text_encoder
        _component(settings).fill_cache(texts, settings, local_device())
    return cfg
