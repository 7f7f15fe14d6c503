"""What the commands that ask a model share."""

import argparse
import sys
from typing import TYPE_CHECKING

from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.messages import printable

if TYPE_CHECKING:
    from mmvqa.apis import VideoQAInferencer

MODEL = (
    "a Hugging Face name or folder, such as Salesforce/blip-vqa-base; a zeroshot_* config; or a "
    ".pth file that training left"
)


def add_pretrained_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("pretrained models")
    add = group.add_mutually_exclusive_group().add_argument
    add("--no-evidence", action="store_false", dest="evidence", help="answer from the whole video")
    add(
        "--evidence-model",
        dest="evidence",
        metavar="NAME",
        help="the image-text model that finds the evidence (default: SigLIP)",
    )
    group.add_argument(
        "--dtype", choices=["float32", "bfloat16"], help="(default: bfloat16, if the device has it)"
    )


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="model", help=MODEL)
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="FILE",
        help="precomputed features, as HDF5 files or folders of .npy files; a video is then an id",
    )
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the GPU, if any)")
    add_imports_argument(parser)
    add_pretrained_arguments(parser)


def inferencer_from(args: argparse.Namespace, show_progress: bool = True) -> "VideoQAInferencer":
    from mmvqa.apis import VideoQAInferencer

    import_modules(args.imports)
    flags = {name: getattr(args, name) for name in ("features", "device", "evidence", "dtype")}
    ask = VideoQAInferencer(args.checkpoint, show_progress=show_progress, **flags)
    if used := [
        f"{part['name']}@{part['revision']}" if part["revision"] else part["name"]
        for part in ask.loaded.hub_models.values()
    ]:
        dtype = ask.loaded.config["model"]["dtype"]
        print(printable(f"Using {' and '.join(used)}, in {dtype}.", 2000), file=sys.stderr)
    return ask
