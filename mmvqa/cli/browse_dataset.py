"""Draw what a config's pipeline feeds the model, a picture for each of some random questions."""

import argparse
from pathlib import Path

from mmvqa.cli.options import add_config_arguments, config_from
from mmvqa.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    add = parser.add_argument
    add("--split", help="default: train, or test if the config trains nothing")
    add("--number", type=int, default=8, metavar="N", help="how many questions (default: 8)")
    add("--seed", type=int, default=0, help="it picks the questions and the augmentations")
    add("--out", type=Path, metavar="DIR", help="default: work_dirs/<config name>/browse")


def run(args: argparse.Namespace) -> None:
    from mmvqa.apis.browse import browse

    if args.number < 1 or not 0 <= args.seed < 2**32:
        raise UserError("--number must be at least 1, and --seed from 0 up to 2**32.")
    cfg = config_from(args)
    out = args.out or Path(cfg.work_dir, "browse")
    print(*browse(cfg, args.split, args.number, args.seed, out), sep="\n")
