"""The arguments that the commands with a config share."""

import argparse
import os
from typing import TYPE_CHECKING

from mmengine.config import DictAction

from mmvqa.errors import UserError

if TYPE_CHECKING:
    from mmengine import Config


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the bare name of a shipped one")
    add_data_arguments(parser)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-root", metavar="DIR", help="the dataset's folder")
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="FILE",
        help="precomputed features, as HDF5 files or folders of .npy files, instead of extracting",
    )
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action=DictAction,
        metavar="KEY=VALUE",
        help="change settings of the config, as in model.backbone.dropout=0.1",
    )


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--work-dir", metavar="DIR", help="where results go (default: work_dirs/<config name>)"
    )
    add_launcher_arguments(parser)


def add_launcher_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="none",
        help="what started this process",
    )
    parser.add_argument("--local_rank", "--local-rank", default="0", help=argparse.SUPPRESS)


def config_from(args: argparse.Namespace) -> "Config":
    from mmvqa.apis import load_config

    cfg = load_config(
        args.config,
        data_root=args.data_root,
        features=args.features,
        epochs=getattr(args, "epochs", None),
        work_dir=getattr(args, "work_dir", None),
        options=args.cfg_options,
    )
    cfg.launcher = launcher_from(args)
    return cfg


def launcher_from(args: argparse.Namespace) -> str:
    if (launcher := getattr(args, "launcher", "none")) == "pytorch":
        if "RANK" not in os.environ:
            raise UserError(
                "--launcher pytorch needs torchrun. Use the dist_*.sh scripts in tools."
            )
        os.environ.setdefault("LOCAL_RANK", args.local_rank)
    return launcher
