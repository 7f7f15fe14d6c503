"""Score a checkpoint, or a model that needs no training."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.model_flags import (
    FAILED,
    add_device_flag,
    add_model_flags,
    add_strict_flag,
    options_from,
)
from mmvqa.cli.options import add_config_arguments, add_run_arguments, config_from
from mmvqa.cli.startup import starting
from mmvqa.errors import UserError

if TYPE_CHECKING:
    from mmengine import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    checkpoint = (
        "a file that training or repair left. A zeroshot_* config takes none, or another model "
        "in place of its own. With --ann, that model needs no config"
    )
    # Not nargs="?", which would take it as absent if a flag stood before it.
    parser.add_argument("checkpoint", help=checkpoint).required = False
    add_run_arguments(parser)
    parser.add_argument("--split", help="the split to score (default: test)")
    parser.add_argument("--ann", metavar="FILE", help="score this annotation file instead")
    parser.add_argument("--videos", metavar="DIR", help="their folder, if not the data root")
    parser.add_argument(
        "--dump", metavar="FILE", help="write every prediction here: .jsonl, or a table"
    )
    parser.add_argument("--show-dir", metavar="DIR", help="write every evidence picture here")
    add_device_flag(parser)
    add_strict_flag(parser)
    add_model_flags(parser)
    add_annotation_flags(parser)


def _config_and_checkpoint(args: argparse.Namespace) -> tuple["Config", str | None]:
    from mmvqa.apis.runs import use_repair_file
    from mmvqa.checkpoints.adapters import as_pretrained, is_tuned_checkpoint
    from mmvqa.checkpoints.loading import is_name
    from mmvqa.checkpoints.repair_file import is_repair_file
    from mmvqa.config.loading import apply_options
    from mmvqa.config.pretrained import BY_NAME, configure, is_zero_shot
    from mmvqa.config.splits import dataset_configs
    from mmvqa.io.annotations.folder import home_of

    options, given, stem = options_from(args), args.checkpoint, f"{Path(args.config).stem}_"
    is_model = not Path(args.config).is_file() and is_name(args.config, options)
    is_model |= options.need_frames and is_tuned_checkpoint(args.config)
    if given is None and (is_model or is_repair_file(args.config)):
        given, args.config, stem = args.config, BY_NAME, ""
        args.data_root = args.data_root or (args.ann and home_of(Path(args.ann)))
    cfg = config_from(args)
    for _, dataset in dataset_configs(cfg) if args.videos else ():
        dataset.video_dir = str(Path(args.videos).absolute())
        if args.ann and not Path(dataset.data_root).is_dir():
            dataset.data_root = str(Path(args.ann).parent)
    name: Any = given if given and is_zero_shot(cfg) and is_name(given, options) else None
    if (
        given
        and not name
        and (is_zero_shot(cfg) or options.need_frames)
        and is_tuned_checkpoint(given)
    ):
        if not is_zero_shot(cfg):
            raise UserError(
                "With these flags a fine-tuned checkpoint is asked as a pretrained model. Give a "
                "zeroshot_* config before it, or no config and --ann."
            )
        name = as_pretrained(given)
    if (name or is_repair_file(given)) and not args.work_dir:
        # It must not replace the scores of the config's own model.
        cfg.work_dir = str(Path("work_dirs", stem + Path(given).name.removesuffix(".json")))
    if is_repair_file(given):
        return cfg, use_repair_file(cfg, given, options)
    options.require(configure(cfg, options, name))
    if name:  # They were applied to the model that it has replaced.
        apply_options(cfg, {k: v for k, v in (args.cfg_options or {}).items() if k[:6] == "model."})
    return cfg, None if name else given


def run(args: argparse.Namespace) -> int:
    with starting(args.config):
        from mmengine.dist import is_main_process
        from rich.console import Console

        from mmvqa.apis import test
        from mmvqa.evaluation.table import metrics_table

    flags = {name: getattr(args, name) for name in ("split", "ann", "dump", "show_dir")}
    cfg, checkpoint = _config_and_checkpoint(args)
    cfg.device = args.device or cfg.get("device")
    metrics = test(cfg, checkpoint, ann_options=annotation_settings(args), **flags)
    if is_main_process():
        Console().print(metrics_table(metrics))
    failed = any(name.rpartition("/")[2] == "failed" for name in metrics)
    return FAILED if args.strict and failed else 0
