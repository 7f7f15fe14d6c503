"""The flags that every command shares which takes a model."""

import argparse
import json
import os
import sys
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.errors import UserError
from mmvqa.evidence import IMAGE_MODEL
from mmvqa.messages import printable

if TYPE_CHECKING:
    from mmvqa.apis import VideoQAInferencer
    from mmvqa.config.model_options import ModelOptions

MODEL = (
    "a Hugging Face name or folder, such as Salesforce/blip-vqa-base; a zeroshot_* config; what "
    "training, export or repair left; a registered reader; or a name on the --endpoint"
)
FAILED = 3
"""The exit status of a run with ``--strict`` in which a question got no whole answer."""


def _json_object(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError('write an object, such as {"seed": 0}') from None


def _no_file(name: str) -> str:
    if os.path.isfile(name):  # noqa: PTH113
        raise argparse.ArgumentTypeError(f"{name!r} is no model's name. Put this flag last.")
    return name


def _add_server_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "an OpenAI-compatible server", "Its key, if it needs one, is read from OPENAI_API_KEY."
    ).add_argument
    add("--endpoint", metavar="URL", help="such as http://127.0.0.1:8000/v1. MODEL is a name there")
    add("--timeout", type=float, metavar="SECONDS", help="for each whole try (default: 120)")
    add("--retries", type=int, metavar="N", help="the further tries of a request (default: 4)")
    add("--parallel", type=int, metavar="N", help="the requests open at once (default: 4)")
    add(
        "--request-options",
        type=_json_object,
        metavar="JSON",
        help='more fields, on top of {"temperature": 0, "max_tokens": 64}; null removes one',
    )


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "such as cpu or cuda:1; auto spreads a chat model over all GPUs (default: a GPU)"
    parser.add_argument("--device", help=meaning)


def add_search_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how a video is read and searched").add_argument
    add(
        "--dtype",
        choices=["float32", "bfloat16", "float16", "int8"],
        help="(default: bfloat16 if the device has it, or else int8 where that pays)",
    )
    add(
        "--subtitles",
        metavar="PATH",
        help="a video's subtitles, or a folder of files named as the videos are. A video with no "
        "file there gives its own track",
    )
    add("--transcribe", action="store_true", help="turn its speech into text")
    add("--speech-model", metavar="NAME", help="transcribe with this (default: whisper-small)")
    add("--text-model", metavar="NAME", help="the encoder that searches text (default: MiniLM)")
    add("--index-frames", type=int, metavar="N", help="about the most that are searched of a video")


def add_model_flags(parser: argparse.ArgumentParser, seeks_evidence: bool = True) -> None:
    add_imports_argument(parser)
    group = parser.add_argument_group("how a model is asked")
    add = group.add_mutually_exclusive_group().add_argument
    if seeks_evidence:
        add(
            "--no-evidence",
            action="store_false",
            dest="evidence",
            help="answer from the whole video",
        )
        # With a name it is short for --evidence-model.
        meaning = "have a fine-tuned checkpoint search the video too"
        add("--evidence", nargs="?", const=IMAGE_MODEL, type=_no_file, metavar="NAME", help=meaning)
    else:
        add("--evidence", action="store_true", help="answer from the evidence, not the whole video")
        add("--no-evidence", action="store_false", dest="evidence", help=argparse.SUPPRESS)
    add(
        "--evidence-model",
        dest="evidence",
        metavar="NAME",
        help="the image-text model that finds the evidence (default: SigLIP)",
    )
    add = group.add_argument
    add(
        "--choice",
        choices=["letter", "likelihood", "rotations"],
        help="show the options and read the reply; score each as the reply; or show every rotation "
        "of them and combine the replies",
    )
    add("--frames", type=int, metavar="N", help="the most it sees (default: 4; 8 on a server)")
    add("--fps", type=float, metavar="F", help="F frames a second, up to --frames (default: 256)")
    add(
        "--frames-as",
        choices=["video", "images"],
        help="how a local chat model gets them (default: as a video with times, if it is given by "
        "name; but outside eval, SmolVLM2 gets up to 4 as images)",
    )
    add(
        "--prompt",
        metavar="TEXT",
        help="a template with {question}, or an instruction to follow the question",
    )
    add("--max-new-tokens", type=int, metavar="N", help="the most that a reply may have")
    add("--decline", action="store_true", help="decline a question about what is not in the video")
    add_search_flags(parser)
    _add_server_flags(parser)


def add_strict_flag(parser: argparse.ArgumentParser) -> None:
    meaning = f"exit with status {FAILED} if a question gets no whole answer"
    parser.add_argument("--strict", action="store_true", help=meaning)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="model", help=MODEL)
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="FILE",
        help="precomputed features, as HDF5 files or folders of .npy files; a video is then an id",
    )
    add_device_flag(parser)
    add_model_flags(parser)


def options_from(args: argparse.Namespace) -> "ModelOptions":
    """Return the flags' options, once the user's own components are registered."""
    from mmvqa.config.model_options import Endpoint, ModelOptions

    import_modules(args.imports)
    server = {name: getattr(args, name) for name in ("timeout", "retries", "parallel")}
    server["options"] = args.request_options
    server = {name: value for name, value in server.items() if value is not None}
    if server and args.endpoint is None:
        raise UserError("--timeout, --retries, --parallel and --request-options need --endpoint.")
    flags = {f.name: getattr(args, f.name) for f in fields(ModelOptions) if f.name in args}
    flags["endpoint"] = None if args.endpoint is None else Endpoint(args.endpoint, **server)
    return ModelOptions(**flags)


def inferencer_from(args: argparse.Namespace, show_progress: bool = True) -> "VideoQAInferencer":
    from mmvqa.apis import VideoQAInferencer
    from mmvqa.checkpoints.loading import load_model

    options = replace(options_from(args), default_choice="rotations")
    loaded = load_model(args.checkpoint, args.device, options)
    options.require(loaded.options_taken)
    ask = VideoQAInferencer(loaded, features=args.features, show_progress=show_progress)
    if used := [
        f"{part['name']}@{part['revision']}" if part["revision"] else part["name"]
        for part in loaded.hub_models.values()
    ]:
        dtype = loaded.config["model"]["dtype"]
        print(printable(f"Using {' and '.join(used)}, in {dtype}.", 2000), file=sys.stderr)
    if (url := loaded.describe().get("endpoint")) and not args.endpoint:
        print(printable(f"Frames and questions go to {url}.", 2000), file=sys.stderr)
    return ask
