"""Train a model."""

import argparse
from pathlib import Path

from mmvqa.cli.options import add_config_arguments, add_run_arguments, config_from
from mmvqa.cli.startup import starting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    add_run_arguments(parser)
    add = parser.add_argument
    add("--epochs", type=int, metavar="N", help="how long to train; the schedules stretch with it")
    add(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="go on from this checkpoint, or from the work dir's latest if it has one",
    )
    add(
        "--load-from",
        metavar="CHECKPOINT",
        help="start from these weights; the vocabularies may differ",
    )
    add("--amp", action="store_true", help="mixed precision: float16 on a GPU, bfloat16 on a CPU")
    add("--seed", type=int, help="the random seed (default: a new one, which is logged)")
    add("--diff-rank-seed", action="store_true", help="as in MMAction2; here it is always so")
    add("--deterministic", action="store_true", help="use deterministic algorithms only")
    add("--auto-scale-lr", action="store_true", help="scale the learning rate to the total batch")
    add("--no-validate", action="store_true", help="skip validation, and the best checkpoint")


def run(args: argparse.Namespace) -> None:
    from mmvqa.config.loading import find_config

    find_config(args.config)  # A mistyped name must not wait for torch.
    with starting(args.config):
        cfg = config_from(args)

        from mmengine.dist import is_main_process

        from mmvqa.apis import train

    changes: dict[str, object] = {}
    if args.load_from:
        changes |= {"resume": False, "load_from": args.load_from}
    if args.resume == "auto":
        changes["resume"] = "auto"
        if any(Path(cfg.work_dir).glob("epoch_*.pth")):  # The starting weights may be gone by now.
            changes["load_from"] = None
    elif args.resume:
        changes |= {"resume": True, "load_from": args.resume}
    if args.amp:
        changes["optim_wrapper.type"] = "AmpOptimWrapper"  # Without a GPU, the runner replaces it.
    if args.seed is not None:
        changes["randomness.seed"] = args.seed
    if args.deterministic:
        changes["randomness.deterministic"] = True
    if args.auto_scale_lr:
        changes["auto_scale_lr.enable"] = True
    if args.no_validate:
        changes |= dict.fromkeys(("val_dataloader", "val_cfg", "val_evaluator"))
    cfg.merge_from_dict(changes)
    checkpoint = train(cfg)
    if is_main_process():
        print(f"Checkpoint: {checkpoint}")
