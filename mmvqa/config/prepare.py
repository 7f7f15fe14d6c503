"""Everything that must happen before a Runner can be built."""

import copy
import os
import sys
import warnings
from collections.abc import Container, Mapping, Sequence
from typing import Any

from mmengine import Config

from mmvqa.config.checks import check_metrics, check_values
from mmvqa.config.patches import fill_patch_size
from mmvqa.config.pipelines import with_feature_source
from mmvqa.config.pretrained import complete, is_zero_shot
from mmvqa.config.revisions import pin_revisions
from mmvqa.config.splits import Split, cut_by_sheet, dataset_configs, open_split, read_split
from mmvqa.config.toolboxes import full_name
from mmvqa.config.tuning import add_extractors, is_tuned
from mmvqa.datasets.transforms import LoadSubtitles
from mmvqa.devices import local_device, usable_device
from mmvqa.errors import UserError
from mmvqa.features.extraction import video_source
from mmvqa.features.sources import Faults, FeatureSource, PrecomputedFeatures, Videos, VideoSource
from mmvqa.io.cache.videos import warn_of_flaws
from mmvqa.io.feature_files import FeatureFiles
from mmvqa.io.records import Record, canonical_answer, windows_of
from mmvqa.messages import listing, printable, quoted
from mmvqa.models.encoders.text import Text
from mmvqa.models.preprocessor import option_texts
from mmvqa.progress import progress
from mmvqa.registry import MODELS, building

DERIVED_PARTS = ("head", "text_encoder")
_HEADS = ("OpenEndedHead", "MultipleChoiceHead"), ("ReplyHead", "ReplyChoiceHead")
# The column by which published features name the videos, where video files use another.
_OTHER_COLUMNS = {"mmvqa.TGIFQA": "key"}  # HCRN's files


def _name_videos_as_in(
    files: str | Sequence[str], datasets: Mapping[str, Any], read: Mapping[str, Split]
) -> bool:
    """Switch to the other column of ids if the features have none of the videos. Say if it did."""
    columns = {_OTHER_COLUMNS.get(full_name(dataset)) for dataset in datasets.values()}
    options = [dataset.get("ann_options") or {} for dataset in datasets.values()]
    if (
        len(columns) != 1
        or None in columns
        or any("video" in o.get("columns", ()) for o in options)
    ):
        return False
    features, column = FeatureFiles([files] if isinstance(files, str) else files), columns.pop()
    if any(video in features for split in read.values() for video in split.videos):
        return False
    for dataset, settings in zip(datasets.values(), options, strict=True):
        renamed = {**settings.get("columns", {}), "video": column}
        dataset["ann_options"] = {**settings, "columns": renamed}
    return True


def component(settings: Mapping[str, Any]) -> Any:
    found = MODELS.get(settings["type"])
    if found is None:
        raise UserError(f"No model component is registered as {settings['type']!r}.")
    return found


def _videos(splits: Mapping[str, Split], without: Container[str] = ()) -> Videos:
    pairs = (pair for split in splits.values() for pair in split.videos.items())
    return {video: path for video, path in pairs if video not in without}


def _refuse_bad_videos(splits: Mapping[str, Split], bad: Faults, advice: str, skip: bool) -> None:
    train = splits.get("train")
    may_skip = skip and train and train.videos.keys() - bad.keys()
    refused = {
        f"{video} ({split.name}): {bad[video]}": name
        for name, split in splits.items()
        for video in split.videos
        if video in bad and not (name == "train" and may_skip)
    }
    if "train" in refused.values() and not skip:
        advice += " To train without them, add --cfg-options skip_bad_videos=True."
    if set(refused.values()) - {"train"}:
        advice += " Validation and test videos are never skipped: every question counts."
    if refused:
        raise UserError(f"{len(refused)} video(s) cannot be used:\n{listing(refused)}\n{advice}")


def load_videos(source: VideoSource, splits: Mapping[str, Split], skip: bool = False) -> Faults:
    """Read every video once. Stop for a bad one, or with ``skip`` return the bad training ones."""
    bad = source.find_missing(_videos(splits))
    windows = windows_of(record for split in splits.values() for record in split.records)
    try:
        _refuse_bad_videos(splits, bad, source.advice, skip)
    except UserError:
        if others := _videos(splits, without=bad):  # They are decoded, but no features are made.
            missing = listing(map(printable, bad))
            print(f"These videos are missing:\n{missing}\nChecking the others.", file=sys.stderr)
            new = {v: path for v, path in others.items() if path and not source.is_loaded(path)}
            bad |= VideoSource().load(new, windows)
    else:
        bad |= source.load(_videos(splits, without=bad), windows)
    _refuse_bad_videos(splits, bad, source.advice, skip)
    if not isinstance(source, PrecomputedFeatures) and os.environ.get("LOCAL_RANK", "0") == "0":
        warn_of_flaws(dict.fromkeys(filter(None, _videos(splits, without=bad).values())))
    return bad


def _without_videos(train: Split, bad: Faults) -> list[Record]:
    kept = [record for record in train.records if record.video not in bad]
    reasons = listing(printable(f"{video}: {reason}", 1000) for video, reason in bad.items())
    if os.environ.get("LOCAL_RANK", "0") == "0":
        print(
            f"Skipping {len(bad)} of {len(train.videos)} training videos, and their "
            f"{len(train.records) - len(kept)} questions:\n{reasons}",
            file=sys.stderr,
        )
    return kept


def _shows_options(cfg: Config) -> bool:
    """Say whether a fine-tuned model is shown the options, and so writes its answer."""
    return (cfg.model.get("backbone") or {}).get("choice") == "letter"


def _warn_of_one_answer(records: Sequence[Record]) -> None:
    if len({canonical_answer(record.answer or "") for record in records}) == 1:
        warnings.warn(
            f"Every training question has the answer {quoted(records[0].answer)}, so a model can "
            "only learn to give it always. Check the answers' column with `mmvqa check`.",
            stacklevel=3,
        )


def fit_parts(cfg: Config, records: Sequence[Record]) -> None:
    """Give the head and the text encoder what they derive from the training questions."""
    needed = getattr(component(cfg.model), "needs_answers", True)
    if unanswered := [r.id for r in records if r.answer is None and (needed or not r.options)]:
        raise UserError(f"These training questions have no answer:\n{listing(unanswered)}")
    _warn_of_one_answer([record for record in records if record.answer is not None])
    if cfg.model.head.type == "auto":
        has_options = any(record.options for record in records) and not _shows_options(cfg)
        cfg.model.head.type = f"mmvqa.{_HEADS[is_tuned(cfg.model)][has_options]}"
        if cfg.model.head.type == "mmvqa.OpenEndedHead":
            cfg.model.head.setdefault("merge_answers", True)
    for part in filter(cfg.model.get, DERIVED_PARTS):
        settings = cfg.model[part]
        settings.update(component(settings).derive(records, settings))


def _warn_of_ignored_options(cfg: Config, records: Sequence[Record]) -> None:
    head, count = cfg.model.get("head"), sum(bool(record.options) for record in records)
    if _shows_options(cfg):
        return
    if head and count and not getattr(component(head), "reads_options", True):
        warnings.warn(
            f"{count:,} questions are multiple-choice, and this open-ended model does not read "
            "options. It is right only where it happens to give the option's very text.",
            stacklevel=2,
        )


class NoSubtitlesError(UserError):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path} has subtitles for none of the videos. Name each file as its video is named, "
            "such as clip.srt for clip.mp4."
        )


def check_subtitles(pipeline: Sequence[Mapping[str, Any]], split: Split) -> None:
    """Read every video's subtitles, so that a bad file is refused before any work."""
    for settings in (step for step in pipeline if full_name(step) == "mmvqa.LoadSubtitles"):
        step, lacking = LoadSubtitles(settings["path"]), 0
        firsts = {record.video: record for record in split.records}
        with progress("Reading subtitles", len(firsts), transient=True) as show:
            for done, (video, record) in enumerate(firsts.items(), 1):
                lacking += not step.cues(record, split.videos[video])
                show(done)
        if lacking == len(firsts):
            raise NoSubtitlesError(settings["path"])
        if lacking:
            warnings.warn(f"{lacking:,} of {len(firsts):,} videos have no subtitles.", stacklevel=2)


def texts_of(model: Mapping[str, Any], records: Sequence[Record]) -> list[Text]:
    """Return what a model's text encoder will read, if it has one."""
    if not model.get("text_encoder"):
        return []
    texts: list[Text] = [record.question for record in records]
    if component(model["head"]).reads_options:
        texts += [text for record in records for text in option_texts(record)]
    return list(dict.fromkeys(texts))


def cache_texts(model: Mapping[str, Any], texts: Sequence[Text]) -> None:
    """Encode the texts ahead of a run, if the model's text encoder is frozen."""
    if settings := model.get("text_encoder"):
        component(settings).fill_cache(texts, settings, local_device())


def completed(cfg: Config) -> Config:
    """Return a checked copy of a config, with all that it lacks and that needs no data."""
    cfg = copy.deepcopy(cfg)
    check_values(cfg)
    loader = cfg.get("train_dataloader") or {}
    if loader.get("batch_sampler") and loader.pop("drop_last", False):  # torch refuses the two.
        loader["batch_sampler"]["drop_last"] = True
    if is_zero_shot(cfg):
        complete(cfg, usable_device(cfg.get("device")))
    else:
        add_extractors(cfg)
    fill_patch_size(cfg)
    return cfg


def read_splits(cfg: Config, splits: Sequence[str] | None) -> dict[str, Split]:
    """Set a config's datasets up for where their videos come from, and read these splits."""
    configs, files = dict(dataset_configs(cfg)), (cfg.get("features") or {}).get("files")
    cut_by_sheet(configs)
    for config in configs.values() if files else ():
        config.video_dir = None
    if splits is None:
        has_test = "test" in configs and open_split(configs["test"]).annotation_path().exists()
        splits = [name for name in configs if name != "test" or has_test]
    read = {name: read_split(configs[name]) for name in splits if name in configs}
    if files and _name_videos_as_in(files, configs, read):
        read = {name: read_split(configs[name]) for name in read}
    return read


def prepare(cfg: Config, splits: Sequence[str] | None, fit: bool = True) -> Config:
    """Do the work of ``prepare_config``. Without ``fit``, the model has its vocabularies."""
    cfg = completed(cfg)
    if zero_shot := is_zero_shot(cfg):
        fit = False
    with building():
        configs, features = dict(dataset_configs(cfg)), cfg.get("features")
        read = read_splits(cfg, splits)
        records = [record for split in read.values() for record in split.records]

        # The quick checks come first, so that a mistake does not wait for the extraction.
        if fit:
            pin_revisions(cfg)
            fit_parts(cfg, (read.get("train") or read_split(configs["train"])).records)
        if "train" in read:
            check_metrics(cfg, read["val"].records if "val" in read else None)
        _warn_of_ignored_options(cfg, records)
        for name, split in read.items():
            check_subtitles(configs[name].get("pipeline") or (), split)
        texts, source = texts_of(cfg.model, records), video_source(features)
        if bad := load_videos(source, read, bool(cfg.get("skip_bad_videos"))):
            train, kept = configs["train"], _without_videos(read["train"], bad)
            train.exclude_videos = sorted({*train.get("exclude_videos", ()), *bad})
            if fit:
                fit_parts(cfg, kept)
        cache_texts(cfg.model, texts)
    if not zero_shot:
        cfg.model.video_channels = list(source.widths)
    if isinstance(source, FeatureSource):
        cfg.features.weights_hashes = source.weights_hashes
        if files := source.arguments.get("files"):
            cfg.features.files = files
        for config in configs.values():
            config.pipeline = with_feature_source(config.pipeline, **source.arguments)
    return cfg
