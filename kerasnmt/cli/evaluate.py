"""Report sacreBLEU and chrF, or a language model's perplexity."""

import argparse

from kerasnmt.cli import decoding_flags, flags, score, streams


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    score.add_corpus(parser)
    parser.add_argument(
        "--tokenize",
        choices=("13a", "intl", "zh", "char", "none"),
        default="13a",
        help="sacreBLEU's tokenizer; none for text that is tokenised already (default: 13a)",
    )
    decoding_flags.add_search(parser)


def run(args: argparse.Namespace) -> None:
    from sacrebleu.metrics import BLEU, CHRF

    columns = list(zip(*score.read_corpus(args), strict=True))
    if not columns:
        raise ValueError(f"{args.target} is empty")
    translator = flags.load_translator(args)
    if translator.model.config.translates and args.source is None:
        raise ValueError("this is a translation model, so --source is needed")
    with (
        streams.progress_bar(len(columns[0])) as bar,
        streams.numbering_lines(args.source or args.target),
    ):
        options = {"batch_size": args.batch_size, "progress": bar.update, **args.options}
        if args.source is None:
            print(f"perplexity = {translator.perplexity(columns[0], **options):.2f}")
            return
        translations = translator.translate(columns[0], **options)
    for metric in (BLEU(tokenize=args.tokenize, force=args.tokenize == "none"), CHRF()):
        result = metric.corpus_score(translations, [columns[1]])
        print(f"{result.name} = {result.score:.2f}  ({metric.get_signature()})")
