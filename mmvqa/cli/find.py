"""Find which videos show or say something, and when."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.model_flags import FAILED, add_device_flag, add_search_flags, add_strict_flag
from mmvqa.cli.startup import is_first_rank, starting
from mmvqa.cli.terminal import warn
from mmvqa.errors import UserError
from mmvqa.io.predictions import NOTHING_MATCHES, quoted_lines
from mmvqa.messages import clock_span, printable

_SETTINGS = "evidence_model text_model transcribe speech_model index_frames dtype device"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = add("text", help="what to look for, in quotes")
    paths = add("paths", nargs="+", metavar="path", help="videos, subtitles, and folders of them")
    text.required = paths.required = False
    add("--top", type=int, metavar="N", help="the most moments to list (default: 10)")
    add("--json", action="store_true", help="print one JSON object per moment")
    add("--show-dir", metavar="DIR", help="write a few frames of each moment here")
    add("--cut", metavar="DIR", help="write a clip of each moment here")
    add("--evidence-model", metavar="NAME", help="the image-text model (default: SigLIP)")
    add_search_flags(parser)
    add_device_flag(parser)
    add = parser.add_argument_group("a table, in place of the text and the paths").add_argument
    add("--table", type=Path, metavar="FILE", help="with a video and a text in each row")
    add("--videos", type=Path, metavar="DIR", help="their folder (default: the table's)")
    add("--out", type=Path, metavar="FILE", help="the dump of each row's moments")
    add_strict_flag(parser)
    add_annotation_flags(parser)


def _print(moments: list[dict[str, Any]]) -> None:
    for moment in moments:
        when = clock_span(moment["start"], moment["end"])
        print(f"{moment['score']:.2f}  {printable(moment['video'], 1000)}  {when}")
        said = quoted_lines(moment["quotes"])
        for line in filter(None, (*said, moment["note"], moment["picture"], moment["clip"])):
            print(f"      {printable(line, 1000)}")


def _search_table(args: argparse.Namespace, settings: dict[str, Any], is_main: bool) -> int:
    if any((args.text, args.top, args.json, args.show_dir, args.cut)) or not args.out:
        raise UserError(
            "--table needs --out FILE, and takes no text, --top, --json, --show-dir or --cut."
        )
    with starting("the search"):
        from mmvqa.apis.finding import find_rows

    files = args.table, args.videos, args.subtitles and Path(args.subtitles)
    out, options = args.out if is_main else None, annotation_settings(args)
    found, recordings = find_rows(*files, out, options, **settings)
    errors = [row.error for row in found if row.error]
    if is_main:
        for reason in list(dict.fromkeys(errors))[:10]:
            warn(reason)
        blind = sum(
            not (one.video or row.error) for one, row in zip(recordings, found, strict=True)
        )
        counts = {
            "by their text alone": blind,
            "with no match": sum(r.moments == [] for r in found),
        }
        details = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        done = f"{len(found) - len(errors):,} of {len(found):,}"
        print(f"Searched {done} rows{details}: {printable(args.out, 1000)}")
    return FAILED if args.strict and errors else 0


def run(args: argparse.Namespace) -> int:
    settings = {name: getattr(args, name) for name in _SETTINGS.split()}
    is_main = is_first_rank()  # The others only help to build the index.
    if args.table is not None:
        return _search_table(args, settings, is_main)
    if not args.paths or args.videos or args.out or args.strict:
        raise UserError("Give a text and the paths to search, or --table FILE with --out FILE.")
    with starting("the search"):
        from mmvqa.apis import find

    settings |= {"cut": args.cut, "show_dir": args.show_dir} if is_main else {}
    with redirect_stdout(sys.stderr):
        top = 10 if args.top is None else args.top
        moments = find(args.text, args.paths, top=top, subtitles=args.subtitles, **settings)
    if is_main and not moments:
        print(NOTHING_MATCHES, file=sys.stderr if args.json else sys.stdout)
    elif is_main and args.json:
        print(*map(json.dumps, moments), sep="\n")
    elif is_main:
        _print(moments)
    return 0
