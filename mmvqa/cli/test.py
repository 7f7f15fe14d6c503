"""Score a checkpoint, or a pretrained model."""

import argparse

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.model_flags import add_pretrained_arguments
from mmvqa.cli.options import add_config_arguments, add_run_arguments, config_from
from mmvqa.cli.terminal import plain_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    checkpoint = "a .pth file that training left; a zeroshot_* config takes none"
    # Not nargs="?", which would take it as absent if a flag stood before it.
    parser.add_argument("checkpoint", help=checkpoint).required = False
    add_run_arguments(parser)
    parser.add_argument("--split", help="the split to score (default: test)")
    parser.add_argument("--ann", metavar="FILE", help="score this annotation file instead")
    parser.add_argument(
        "--dump", metavar="FILE", help="write every prediction here: .jsonl, .csv or .xlsx"
    )
    parser.add_argument("--show-dir", metavar="DIR", help="write every evidence picture here")
    add_pretrained_arguments(parser)
    add_annotation_flags(parser)


def run(args: argparse.Namespace) -> None:
    cfg = config_from(args)

    from mmengine.dist import is_main_process
    from rich.console import Console

    from mmvqa.apis import test
    from mmvqa.config.pretrained import set_options
    from mmvqa.evaluation.table import metrics_table

    set_options(cfg, args.evidence, args.dtype)
    flags = {name: getattr(args, name) for name in ("split", "ann", "dump", "show_dir")}
    with plain_warnings():
        metrics = test(cfg, args.checkpoint, ann_options=annotation_settings(args), **flags)
    if is_main_process():
        Console().print(metrics_table(metrics))
