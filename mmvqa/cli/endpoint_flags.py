"""The flags that say how to call a server."""

import argparse
import json
from typing import TYPE_CHECKING, Any

from mmvqa.errors import UserError

if TYPE_CHECKING:
    from mmvqa.inference.server import Endpoint


def _json_object(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError('write an object, such as {"max_tokens": 500}') from None


def add_endpoint_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "an OpenAI-compatible server", "Its key, if it needs one, is read from OPENAI_API_KEY."
    ).add_argument
    add("--endpoint", metavar="URL", help="such as http://127.0.0.1:8000/v1. MODEL is a name there")
    add("--frames", type=int, metavar="N", help="the frames to send with a question (default: 8)")
    add("--timeout", type=float, metavar="SECONDS", help="for each try (default: 120)")
    add("--retries", type=int, metavar="N", help="the further tries of a request (default: 4)")
    add("--parallel", type=int, metavar="N", help="the requests open at once (default: 4)")
    add(
        "--request-options",
        type=_json_object,
        metavar="JSON",
        help='more fields, on top of {"temperature": 0, "max_tokens": 64}; null removes one',
    )


def endpoint_from(args: argparse.Namespace) -> "Endpoint | None":
    from mmvqa.inference.server import Endpoint

    flags = {name: getattr(args, name) for name in ("timeout", "retries", "parallel")}
    flags["options"] = args.request_options
    given = {name: value for name, value in flags.items() if value is not None}
    if args.endpoint is not None:
        return Endpoint(args.endpoint, **given)
    if given or args.frames is not None:
        raise UserError(
            "--frames, --timeout, --retries, --parallel and --request-options need --endpoint URL."
        )
    return None
