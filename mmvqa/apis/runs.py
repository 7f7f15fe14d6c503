"""Training and testing."""

import copy
import itertools
import json
from pathlib import Path

from mmengine import Config
from mmengine.dist import is_main_process

from mmvqa.config.prepare import prepare_config
from mmvqa.config.splits import innermost
from mmvqa.engine import VQARunner
from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write

_RUNS = itertools.count()
_TRAINING = ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler")
_VALIDATION = ("val_dataloader", "val_cfg", "val_evaluator")


def _run_for(cfg: Config) -> VQARunner:
    try:
        Path(cfg.work_dir).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make the work dir: {error}. Choose another --work-dir.") from error
    # mmengine shares one logger and one visualizer among runs of one name and second.
    if (number := next(_RUNS)) and not cfg.get("experiment_name"):
        cfg.experiment_name = f"{Path(cfg.work_dir).name}_{number}"
    try:
        return VQARunner.from_cfg(cfg)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"The config's model or hooks cannot be built: {error}") from error


def train(cfg: Config) -> Path:
    """Prepare the config and train.

    Returns:
        The best checkpoint on the validation split, or the last one if there was no validation.
    """
    if cfg.get("load_from") and not Path(cfg.load_from).is_file():
        raise UserError(f"The checkpoint {cfg.load_from} does not exist.")
    runner = _run_for(prepare_config(cfg, splits=("train", "val")))
    runner.train()
    runner.visualizer.close()
    last = Path(runner.work_dir, f"epoch_{runner.epoch}.pth")
    return next(Path(runner.work_dir).glob("best_*_epoch_*.pth"), last)


def test(
    cfg: Config,
    checkpoint: str | Path,
    *,
    split: str | None = None,
    ann: str | Path | None = None,
    dump: str | Path | None = None,
    show_dir: str | Path | None = None,
) -> dict[str, float]:
    """Score a checkpoint, and write ``metrics.json`` to the work dir.

    Args:
        cfg: The config that the checkpoint was trained with.
        checkpoint: The file. The vocabularies come from it, so no training data is needed.
        split: The dataset's split to score, instead of the config's.
        ann: An annotation file to score, instead of the split's.
        dump: Write every prediction to this JSON Lines file.
        show_dir: Write every question's evidence picture to this folder.
    """
    cfg = copy.deepcopy(cfg)
    dataset = innermost(cfg.test_dataloader.dataset)
    if split is not None:
        # A split that has a dataloader of its own may be configured there, by file or by subset.
        own = cfg.get(f"{split}_dataloader")
        source = innermost(own.dataset) if own else {}
        dataset.update({key: source.get(key) for key in ("ann_file", "indices")}, split=split)
    if ann is not None:
        dataset.update(ann_file=str(Path(ann).absolute()), indices=None)
    if dump is not None:
        evaluators = cfg.test_evaluator
        (evaluators[0] if isinstance(evaluators, list) else evaluators).dump = str(dump)
    if show_dir is not None:
        hook = {"type": "mmvqa.EvidenceHook", "show_dir": str(show_dir)}
        cfg.merge_from_dict({"default_hooks.evidence": hook})
    cfg.merge_from_dict(dict.fromkeys(_TRAINING + _VALIDATION))
    cfg.merge_from_dict({"load_from": str(checkpoint), "resume": False})

    runner = _run_for(prepare_config(cfg, splits=("test",), checkpoint=checkpoint))
    metrics = runner.test()
    runner.visualizer.close()
    if is_main_process():
        with atomic_write(Path(runner.work_dir, "metrics.json")) as file:
            file.write(json.dumps(metrics, indent=2).encode() + b"\n")
    return metrics
