"""Write the next version of a text-in, text-out SavedModel for TF Serving."""

import argparse

from kerasnmt.cli import decoding_flags, flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser, ops=("standard", "compiled"))
    parser.add_argument("folder", metavar="DIR", help="gets DIR/1, then DIR/2, and so on")
    parser.add_argument(
        "--prefix-signature", action="store_true", help="add a signature that takes target prefixes"
    )
    flags.add_option(
        parser,
        "--explain",
        nargs=0,
        const=True,
        help="add each token's and model's log-probability",
    )
    flags.add_encoding(parser)
    decoding_flags.add_search(parser)


def run(args: argparse.Namespace) -> None:
    translator = flags.load_translator(args)
    print(translator.export(args.folder, prefix_signature=args.prefix_signature, **args.options))
