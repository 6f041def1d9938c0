"""Continue a prompt with a language model."""

import argparse

from kerasnmt.cli import flags, formats, streams


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    parser.add_argument(
        "--prompt", action="append", required=True, metavar="TEXT", help="may be repeated"
    )
    formats.add_format(parser)
    flags.add_search(parser)


def run(args: argparse.Namespace) -> None:
    translator = flags.load_translator(args)
    if translator.model.config.translates:
        raise ValueError(f"{args.model} is a translation model; use `kerasnmt translate`")
    render, n_best = formats.FORMATS[args.format], args.options.get("n_best", 1)
    found = translator.hypotheses(args.prompt, **args.options)
    with streams.open_output("-") as output:
        output.writelines(render(each, n_best, number) for number, each in enumerate(found))
