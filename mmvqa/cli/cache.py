"""Show what the cache holds, or clear it."""

import argparse
from collections import Counter

from mmvqa.io.cache.room import KINDS, LIMIT_VARIABLE, drop_oldest, entries, limit
from mmvqa.io.cache.store import cache_root
from mmvqa.messages import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clear",
        nargs="*",
        choices=KINDS,
        metavar="KIND",
        help="remove these kinds of entry, or all, except what a running job has used",
    )


def run(args: argparse.Namespace) -> None:
    from rich import box
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Table

    root, (most, limited) = cache_root(), limit()
    if args.clear is not None and (left := drop_oldest(root, args.clear or KINDS, 0)):
        print(f"{decimal(left)} stay, which a running job uses or which cannot be removed.")
    counts, sizes = Counter[str](), Counter[str]()
    for entry in entries(root, KINDS):
        counts[entry.kind] += 1
        sizes[entry.kind] += entry.size
    table = Table("kind", "holds", box=box.SIMPLE_HEAD)
    for heading in "entries", "size":
        table.add_column(heading, justify="right", no_wrap=True)
    for kind in filter(counts.get, KINDS):
        table.add_row(kind, KINDS[kind], f"{counts[kind]:,}", decimal(sizes[kind]))
    if counts:
        Console().print(table)
    print(printable(f"{root} holds {decimal(sizes.total())}.", 2000))
    whole = f" for {' and '.join(limited)}. {LIMIT_VARIABLE} sets one for all kinds."
    print(f"The limit is {most / 1e9:g} GB" + ("." if limited is KINDS else whole))
