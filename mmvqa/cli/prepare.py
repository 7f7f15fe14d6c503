"""Check the data and fill the feature cache, ahead of training."""

import argparse

from mmvqa.cli.options import add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--out", metavar="FILE", help="write the prepared config, which any Runner accepts"
    )


def run(args: argparse.Namespace) -> None:
    from mmvqa.apis import prepare_config
    from mmvqa.config.inputs import protect_inputs
    from mmvqa.io.files import atomic_write

    cfg = config_from(args)
    protect_inputs(cfg, [args.out] if args.out else [], "--out")
    cfg = prepare_config(cfg)
    if args.out:
        with atomic_write(args.out) as file:
            file.write(cfg.pretty_text.encode())
    print(f"Wrote {args.out}" if args.out else "The data is ready.")
