"""Print the log-probability of each target line."""

import argparse
from collections.abc import Iterator

from kerasnmt.cli import flags, streams
from kerasnmt.text.lines import read_lines, read_pairs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    add_corpus(parser)


def add_corpus(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source", metavar="F", help="left out for a language model")
    parser.add_argument("--target", "--text", required=True, metavar="F")
    flags.add_reading(parser)


def read_corpus(args: argparse.Namespace) -> Iterator[tuple[str, ...]]:
    """(source, target) pairs, or targets alone."""
    if args.source is None:
        return zip(read_lines(args.target, args.encoding), strict=True)
    return read_pairs(args.source, args.target, args.encoding)


def run(args: argparse.Namespace) -> None:
    windows = streams.Windows(read_corpus(args), args.batch_size * streams.BATCHES_PER_WINDOW)
    translator = flags.load_translator(args)
    files = " or ".join(path for path in (args.source, args.target) if path)
    done = 0
    with streams.progress_bar(None) as bar:
        options = {"batch_size": args.batch_size, "progress": bar.update, **args.options}
        for window in windows:
            with streams.numbering_lines(files, done):
                scores = translator.score(*zip(*window, strict=True), **options)
            print(*(f"{score:.6f}" for score in scores), sep="\n", flush=True)
            done += len(window)
