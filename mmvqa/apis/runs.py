"""Preparing, training and testing."""

import copy
import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process

from mmvqa.checkpoints.adapters import adapted_on
from mmvqa.checkpoints.conventions import take_conventions
from mmvqa.checkpoints.format import Checkpoint, peek_config, read_checkpoint
from mmvqa.checkpoints.loading import LoadedModel, config_of
from mmvqa.checkpoints.matching import prepare_for
from mmvqa.checkpoints.repair_file import RepairFile, is_repair_file, read_repair_file
from mmvqa.checkpoints.training_videos import overlap_note, recorded_videos, videos_in
from mmvqa.config.checks import warn_of_unused
from mmvqa.config.inputs import protect_inputs
from mmvqa.config.model_options import FROM_A_FILE, ModelOptions
from mmvqa.config.prepare import prepare
from mmvqa.config.pretrained import configure, hub_models, is_zero_shot
from mmvqa.config.revisions import take_revisions
from mmvqa.config.splits import choose_split, datasets_of, innermost
from mmvqa.config.toolboxes import full_name
from mmvqa.datasets import VideoBatchSampler
from mmvqa.datasets.base import records_of
from mmvqa.engine import VQARunner
from mmvqa.engine.ahead import Ahead
from mmvqa.engine.ranks import PATIENCE, bare_model
from mmvqa.engine.work_dir import epoch_files
from mmvqa.errors import UserError, explained
from mmvqa.evaluation.scoring import COUNTS
from mmvqa.inference.questions import check_questions
from mmvqa.inference.resuming import apply_repairs, store_answers
from mmvqa.inference.store import REPLIES
from mmvqa.io.files import make_folder, write_json
from mmvqa.launch.slurm import join_slurm_job
from mmvqa.models.pretrained.hub_reader import HubReader
from mmvqa.registry import building
from mmvqa.visualization.pictures import pictures_in

_RUNS = itertools.count()
_ADVICE = "Choose another --work-dir."
_TRAINING = ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler")
_VALIDATION = ("val_dataloader", "val_cfg", "val_evaluator")

_VIDEOS_FOR_A_GPU = 4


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
    if checkpoint is None:
        return prepare(cfg, splits)
    return prepare_for(read_checkpoint(checkpoint), cfg, splits)


def _run_for(cfg: Config) -> VQARunner:
    # mmengine shares one logger and one visualizer among runs of one name and second.
    if (number := next(_RUNS)) and not cfg.get("experiment_name"):
        cfg.experiment_name = f"{Path(cfg.work_dir).name}_{number}"
    with explained("The config's model or hooks"):
        return VQARunner.from_cfg(cfg)


def _go_on_as_begun(cfg: Config) -> None:
    """Give a resumed run its own revisions and defaults, before they decide its features."""
    source = cfg.get("load_from")
    if source is None or cfg.get("resume") == "auto":
        source = next(reversed(epoch_files(Path(cfg.work_dir)).values()), None)
    if cfg.get("resume") and source and (saved := peek_config(source)):
        take_revisions(cfg, saved)
        take_conventions(cfg, saved)


def train(cfg: Config) -> Path:
    """Prepare the config and train.

    Returns:
        The best checkpoint on the validation split, or the last one if there was no validation.
    """
    if is_zero_shot(cfg):
        raise UserError("This config needs no training. Give it to `mmvqa test` or `mmvqa ask`.")
    if cfg.get("load_from") and not Path(cfg.load_from).is_file():
        raise UserError(f"The checkpoint {cfg.load_from} does not exist.")
    make_folder(cfg.work_dir, _ADVICE)
    cfg = copy.deepcopy(cfg)
    join_slurm_job(cfg)
    _go_on_as_begun(cfg)
    runner = _run_for(prepare(cfg, ("train", "val")))
    runner.train()
    runner.visualizer.close()
    last = Path(runner.work_dir, f"epoch_{runner.epoch}.pth")
    return next(Path(runner.work_dir).glob("best_*_epoch_*.pth"), last)


def _protect_inputs(
    cfg: Config,
    tested: Mapping[str, Any],
    checkpoint: Checkpoint | None,
    dumps: Sequence[str | None],
    show_dir: str | Path | None,
) -> None:
    outputs = {
        "--dump": [Path(dump) for dump in dumps if dump],
        "--work-dir": [
            Path(cfg.work_dir, name) for name in ("metrics.json", "pretrained.json", REPLIES)
        ],
        "--show-dir": [Path(show_dir, "index.jsonl"), *pictures_in(show_dir)] if show_dir else [],
    }
    if {*map(Path.resolve, outputs["--dump"])} & {*map(Path.resolve, outputs["--work-dir"])}:
        raise UserError("The work dir keeps a file of that name. Choose another --dump.")
    for flag, files in outputs.items():
        protect_inputs(cfg, files, flag, [checkpoint and checkpoint.path], [tested])


def use_repair_file(cfg: Config, path: str | Path, options: ModelOptions) -> str | None:
    """Set a config up to test a repaired model, and return its checkpoint if it has one."""
    file = vars(cfg)["repair_file"] = read_repair_file(path)
    if is_zero_shot(cfg) != (file.checkpoint is None):
        which = "the config of its checkpoint" if file.checkpoint else "a zeroshot_* config"
        raise UserError(f"To test {path}, give {which} before it.")
    if file.checkpoint is None:
        options.require(file.configure(cfg, options))
    else:
        options.require({FROM_A_FILE})
        configure(cfg, file.flags)
        cfg.repairs = file.repairs
    return file.checkpoint


def _share_out(cfg: Config, evaluators: Sequence[Mapping[str, Any]]) -> None:
    """Have the ranks take whole videos, and wait for each other for as long as it takes."""
    loader = cfg.test_dataloader
    is_by_video = full_name(loader.get("sampler") or {}) == "mmvqa.ByVideoSampler"
    are_ours = {*map(full_name, evaluators)} == {"mmvqa.VQAMetric"}
    if is_by_video and are_ours and not loader.get("batch_sampler"):
        loader.batch_sampler = {
            "type": "mmvqa.VideoBatchSampler",
            "videos": loader.get("batch_size", 1),
        }
    cfg.merge_from_dict({"env_cfg.dist_cfg.timeout": int(PATIENCE.total_seconds())})


def _run_test(
    runner: VQARunner, checkpoint: Checkpoint | None, file: RepairFile | None
) -> dict[str, float]:
    """Check the questions first. A model that writes its answers goes on from those stored."""
    model, dataset = bare_model(runner), runner.test_dataloader.dataset
    loaded = LoadedModel(
        "", model, config_of(runner.cfg), checkpoint=checkpoint.path if checkpoint else None
    )
    if file is not None:
        file.check_weights(loaded.weights_hash())
    on_gpu = isinstance(loaded.reader, HubReader) and loaded.reader._on_gpu
    if loaded.reader:
        check_questions(loaded.reader, records_of(dataset))
        if isinstance(batches := runner.test_dataloader.batch_sampler, VideoBatchSampler):
            # A batch holds all its videos' frames.
            batches.deal(_VIDEOS_FOR_A_GPU if on_gpu else loaded.reader.parallel)
    elif checkpoint is not None:
        apply_repairs(loaded)
        return runner.test(checkpoint)
    store = store_answers(loaded, dataset, Path(runner.work_dir))
    # A text model loads when it is first needed, and loading changes torch for all threads.
    if on_gpu and not (runner.test_dataloader.num_workers or store.footage_in.text_models):
        runner.test_loop.dataloader = Ahead(runner.test_dataloader)
    metrics = runner.test(checkpoint)
    if store.reused:
        runner.logger.info(f"{store.reused:,} answers were taken from {store.journal.path}.")
    return metrics


def test(
    cfg: Config,
    checkpoint: str | Path | Checkpoint | None = None,
    *,
    split: str | None = None,
    ann: str | Path | None = None,
    dump: str | Path | None = None,
    show_dir: str | Path | None = None,
    ann_options: Mapping[str, Any] | None = None,
) -> dict[str, float]:
    """Score a model, and write ``metrics.json`` to the work dir.

    A pretrained or fine-tuned model also keeps its answers there, and asks none of them again.

    Args:
        cfg: The config that the checkpoint was trained with.
        checkpoint: The file. The vocabularies come from it, so no training data is needed. A
            ``zeroshot_*`` config takes none. Either can take a repair file in its place.
        split: The split to score: ``"train"``, ``"val"``, or any other that the dataset has.
        ann: An annotation file to score, instead of the split's.
        dump: Write every prediction to this file: a table by its suffix, or else JSON Lines.
        show_dir: Write every question's evidence picture to this folder.
        ann_options: Settings for the annotation reader, on top of the dataset's.
    """
    repaired, cfg = vars(cfg).get("repair_file"), copy.deepcopy(cfg)
    if is_repair_file(checkpoint):
        checkpoint = use_repair_file(cfg, str(checkpoint), ModelOptions())
        repaired = vars(cfg)["repair_file"]
    join_slurm_job(cfg)
    if is_zero_shot(cfg) != (checkpoint is None):
        raise UserError(
            "This config needs no training, and takes no checkpoint."
            if checkpoint is not None
            else "Give a checkpoint to test. Only the zeroshot_* configs need none."
        )
    read = None if checkpoint is None else read_checkpoint(checkpoint)
    make_folder(cfg.work_dir, _ADVICE)
    with building():
        chosen = choose_split(datasets_of(cfg), split, ann, ann_options)
    warn_of_unused(cfg, split, chosen)
    evaluators = cfg.test_evaluator
    evaluators = evaluators if isinstance(evaluators, list) else [evaluators]
    if dump is not None:
        evaluators[0].dump = str(dump)
    for evaluator in evaluators:
        if full_name(evaluator) == "mmvqa.VQAMetric":
            evaluator.setdefault("interval", True)
    _protect_inputs(cfg, chosen, read, [metric.get("dump") for metric in evaluators], show_dir)
    cfg.test_dataloader.dataset = chosen
    _share_out(cfg, evaluators)
    if show_dir is not None:
        hook = {"type": "mmvqa.EvidenceHook", "show_dir": str(show_dir)}
        cfg.merge_from_dict({"default_hooks.evidence": hook})
    cfg.merge_from_dict(dict.fromkeys(_TRAINING + _VALIDATION))
    cfg.merge_from_dict({"load_from": read and read.path, "resume": False})

    runner = _run_for(prepare_for(read, cfg, ("test",)) if read else prepare(cfg, ("test",)))
    metrics = _run_test(runner, read, repaired)
    runner.visualizer.close()
    if is_main_process():
        trained = recorded_videos(read) if read else adapted_on(runner.cfg.model)
        if trained and (ann or innermost(chosen).get("split") != "train"):
            tested = videos_in(runner.test_dataloader.dataset)
            if seen := overlap_note(trained, tested, read.path if read else "The model"):
                warnings.warn(seen, stacklevel=2)
        scores = Path(runner.work_dir, "metrics.json")
        # Questions without answers give only counts, which must not replace a test's scores.
        names = {name.rpartition("/")[2] for name in metrics}
        if not scores.exists() or names - {*COUNTS, "declined"}:
            write_json(scores, metrics)
        if read is None:
            used = hub_models(runner.cfg.model) | {"dtype": runner.cfg.model.dtype}
            write_json(Path(runner.work_dir, "pretrained.json"), used)
    return metrics
