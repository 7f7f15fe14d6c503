"""Measure speed and memory. Run it on an idle machine."""

import argparse
import random
import sys
from pathlib import Path

import torch
from rich.console import Console
from rich.table import Column, Table

from benchmarks import (
    audit,
    confounder,
    epoch,
    evidence,
    extraction,
    igv,
    library,
    memory,
    moments,
    peer,
    pretrained,
    speech,
    towers,
    tuning,
    waiting,
)
from mmvqa.cli import report
from mmvqa.cli.options import add_config_arguments, config_from
from mmvqa.devices import keep_freed_memory
from mmvqa.errors import UserError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("benchmark.py", description=__doc__)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("igv", help=igv.__doc__)
    command.add_argument("--data-root", required=True, help="the folder of MSVD-QA's annotations")
    command.add_argument("--peer", type=Path, metavar="DIR", help="a checkout of yl3800/IGV")
    command.add_argument("--batch-size", type=int, default=256)
    command.add_argument("--rounds", type=int, default=5)
    command.set_defaults(run=lambda a: igv.measure(a.data_root, a.peer, a.batch_size, a.rounds))

    command = commands.add_parser("confounder", help=confounder.__doc__)
    command.add_argument("--batch-size", type=int, default=2)
    command.add_argument("--rounds", type=int, default=3)
    command.set_defaults(run=lambda a: confounder.measure(a.batch_size, a.rounds))

    command = commands.add_parser("epoch", help=epoch.__doc__)
    add_config_arguments(command)
    command.add_argument("--steps", type=int, help="stop after timing this many")
    command.set_defaults(run=lambda a: epoch.measure(config_from(a), a.steps))

    command = commands.add_parser("extraction", help=extraction.__doc__)
    add_config_arguments(command)
    command.add_argument("--videos", type=int, default=12)
    command.add_argument("--rounds", type=int, default=2)
    command.set_defaults(run=lambda a: extraction.measure(config_from(a), a.videos, a.rounds))

    command = commands.add_parser("memory", help=memory.__doc__)
    command.set_defaults(run=lambda a: memory.measure())

    command = commands.add_parser("scaling", help=epoch.scaling.__doc__)
    command.add_argument("--videos", type=int, default=1200)
    command.add_argument("--steps", type=int, default=10)
    command.set_defaults(run=lambda a: epoch.scaling(a.videos, a.steps))

    command = commands.add_parser("pretrained", help=pretrained.__doc__)
    command.add_argument("model", help="a Hugging Face name or folder")
    command.add_argument("--data-root", required=True, help="MSVD-QA's folder")
    command.add_argument("--videos", type=int, default=3)
    command.add_argument("--sample", type=int, default=3, help="the plain loop's questions a video")
    command.set_defaults(
        run=lambda a: pretrained.measure(a.model, a.data_root, a.videos, a.sample, a.dtype)
    )

    command = commands.add_parser("towers", help=towers.__doc__)
    command.add_argument("--videos", type=Path, required=True, help="a folder of any clips")
    command.add_argument("--rounds", type=int, default=3)
    command.set_defaults(run=lambda a: towers.measure(a.videos, a.rounds))

    command = commands.add_parser("launch", help=waiting.launch.__doc__)
    command.add_argument("model", help="a Hugging Face name, or a folder's full path")
    command.add_argument("video", type=Path)
    command.add_argument("questions", nargs=2, metavar="question")
    command.add_argument("--rounds", type=int, default=3)
    command.set_defaults(run=lambda a: waiting.launch(a.model, a.video, a.questions, a.rounds))

    command = commands.add_parser("audit-time", help=waiting.audit.__doc__)
    command.add_argument("model", help="a Hugging Face name, or a folder's full path")
    command.add_argument("--data-root", required=True, help="MSVD-QA's folder")
    command.add_argument("--questions", type=int, default=300)
    command.add_argument("--no-evidence", action="store_false", dest="evidence")
    command.set_defaults(run=lambda a: waiting.audit(a.model, a.data_root, a.questions, a.evidence))

    command = commands.add_parser("lmms-eval", help=peer.__doc__)
    command.add_argument("model", help="a Hugging Face name or folder")
    for flag, meaning in (
        ("--peer", "the python of an environment that has lmms-eval"),
        ("--ann", "questions with four options"),
        ("--videos", "their folder"),
        ("--out", "a new folder"),
    ):
        command.add_argument(flag, type=Path, required=True, help=meaning)
    command.add_argument("--count", type=int, default=9, help="the number of videos")
    command.add_argument("--each", type=int, default=12, help="the questions about each")
    command.add_argument("--frames", type=int, default=4)
    command.set_defaults(
        run=lambda a: peer.measure(
            a.model, a.peer, a.ann, a.videos, a.count, a.each, a.frames, a.out
        )
    )

    command = commands.add_parser("tuning", help=tuning.__doc__)
    add_config_arguments(command)
    command.add_argument("--rounds", type=int, default=2)
    command.set_defaults(run=lambda a: tuning.measure(config_from(a), a.rounds))

    command = commands.add_parser("evidence", help=evidence.__doc__)
    command.add_argument("model", help="a Hugging Face name or folder")
    command.add_argument(
        "--data-root", required=True, help="MSVD-QA's folder, with some of its videos"
    )
    command.add_argument("--seed", type=int, default=0)
    command.set_defaults(run=lambda a: evidence.measure(a.model, a.data_root, a.seed, a.dtype))

    command = commands.add_parser("moments", help=moments.__doc__)
    command.add_argument("--data-root", required=True, help="as for evidence")
    command.add_argument("--half", type=int, choices=[0, 1], default=1, help="of the clips")
    command.add_argument("--seed", type=int, default=0)
    command.set_defaults(run=lambda a: moments.measure(a.data_root, a.half, a.seed, a.dtype))

    command = commands.add_parser("library", help=library.__doc__)
    command.add_argument("--hours", type=float, default=100)
    command.add_argument("--minutes", type=float, default=30, help="of each video")
    command.set_defaults(run=lambda a: library.measure(a.hours, a.minutes))

    command = commands.add_parser("speech", help=speech.__doc__)
    command.add_argument("model", help="a chat model's name or folder")
    command.add_argument("--videos", type=Path, required=True, help="a folder of any clips")
    command.add_argument("--seed", type=int, default=1, help="even ones chose the settings")
    command.set_defaults(run=lambda a: speech.measure(a.model, a.videos, a.seed, a.dtype))

    command = commands.add_parser("audit", help=audit.__doc__)
    command.add_argument("--videos", type=int, default=300)
    command.add_argument("--rounds", type=int, default=100)
    command.set_defaults(run=lambda a: audit.measure(a.videos, a.rounds))
    for name in ("pretrained", "evidence", "moments", "speech"):
        commands.choices[name].add_argument("--dtype", choices=["float32", "bfloat16", "int8"])
    return parser


def main() -> int:
    args = _parser().parse_args()
    keep_freed_memory()  # As in a run. The baselines get it too.
    random.seed(0)
    torch.manual_seed(0)
    try:
        figures = args.run(args)
    except UserError as error:
        return report(error)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    caption = f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    table = Table("Measure", Column("Value", justify="right"), caption=caption)
    for name, value in figures.items():
        table.add_row(name, f"{value:,.0f}" if value >= 100 else f"{value:.3g}")
    Console().print(table)
    return 0


if __name__ == "__main__":
    sys.exit(main())
