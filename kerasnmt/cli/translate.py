"""Translate text, one line at a time."""

import argparse
import sys

from kerasnmt.cli import flags, formats, streams
from kerasnmt.text.lines import count_lines, read_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    parser.add_argument("--input", default="-", metavar="F", help="(default: standard input)")
    parser.add_argument("--output", default="-", metavar="F", help="(default: standard output)")
    formats.add_format(parser)
    flags.add_reading(parser)
    flags.add_search(parser)


def run(args: argparse.Namespace) -> None:
    # Counting also finds a missing or misencoded file before the model takes seconds to load.
    total = None if streams.is_stream(args.input) else count_lines(args.input, args.encoding)
    lines = read_lines(args.input, args.encoding)
    windows = streams.Windows(lines, args.batch_size * streams.BATCHES_PER_WINDOW)
    render, n_best = formats.FORMATS[args.format], args.options.get("n_best", 1)
    done = cut = 0
    with streams.open_output(args.output) as output, streams.progress_bar(total) as bar:
        translator = flags.load_translator(args)
        # Checks the options and traces the graph, even if no input ever comes.
        translator.translate([], **args.options)
        for window in windows:
            with streams.numbering_lines(args.input, done):
                found = translator.hypotheses(
                    window, batch_size=args.batch_size, progress=bar.update, **args.options
                )
            output.writelines(render(each, n_best, done + i) for i, each in enumerate(found))
            output.flush()
            done += len(window)
            cut += sum(not (each and each[0].finished) for each in found)
    if cut:
        print(f"kerasnmt: warning: {cut} of {done} lines hit the length limit", file=sys.stderr)
