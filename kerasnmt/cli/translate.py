"""Translate text, one line at a time."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from kerasnmt.atomic import replacing
from kerasnmt.cli import decoding_flags, flags, formats, streams
from kerasnmt.text.lines import count_lines, read_lines

if TYPE_CHECKING:
    from kerasnmt.translation.hypothesis import Hypothesis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    parser.add_argument("--input", default="-", metavar="F", help="(default: standard input)")
    parser.add_argument("--output", default="-", metavar="F", help="(default: standard output)")
    formats.add_format(parser)
    parser.add_argument(
        "--pictures", type=Path, metavar="DIR", help="with --alignments, a heat map for each line"
    )
    flags.add_reading(parser)
    decoding_flags.add_search(parser)


def run(args: argparse.Namespace) -> None:
    if args.pictures and not args.options.get("alignments"):
        raise ValueError("--pictures needs --alignments")
    # Counting also finds a missing or misencoded file before the model takes seconds to load.
    total = None if streams.is_stream(args.input) else count_lines(args.input, args.encoding)
    lines = read_lines(args.input, args.encoding)
    windows = streams.Windows(lines, args.batch_size * streams.BATCHES_PER_WINDOW)
    render, n_best = formats.FORMATS[args.format], args.options.get("n_best", 1)
    formats.complete_options(args)
    done = 0
    with streams.open_output(args.output) as output, streams.progress_bar(total) as bar:
        translator = flags.load_translator(args)
        # Checks the options and traces the graph, even if no input ever comes.
        translator.translate([], **args.options)
        for window in windows:
            with streams.numbering_lines(args.input, done):
                found = translator.hypotheses(
                    window, batch_size=args.batch_size, progress=bar.update, **args.options
                )
            for number, each in enumerate(found, start=done):
                output.write(render(each, n_best, number))
                _warn(number + 1, each)
                if args.pictures and each and each[0].attention:
                    _draw(each[0], args.pictures / f"{number + 1}.png")
            output.flush()
            done += len(window)


def _warn(line: int, hypotheses: list["Hypothesis"]) -> None:
    if not hypotheses:
        problems = ["has no translation that the rules allow"]
    else:
        problems = [] if hypotheses[0].finished else ["was cut at the length limit"]
        problems += [f"lacks the term {term!r}" for term in hypotheses[0].missing_terms or []]
    for problem in problems:
        tqdm.write(f"kerasnmt: warning: line {line} {problem}", file=sys.stderr)


def _draw(hypothesis: "Hypothesis", path: Path) -> None:
    from kerasnmt.translation.pictures import attention_picture

    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        attention_picture(hypothesis).save(scratch)
