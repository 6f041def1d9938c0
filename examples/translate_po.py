"""Fills in a gettext catalogue's untranslated messages, and marks them for review. Needs polib.

    python examples/translate_po.py google-t5/t5-small app.po de.po --glossary terms.tsv \\
        --source-prefix "translate English to German: "
"""

import argparse
from pathlib import Path
from typing import Any

import polib

import kerasnmt
from kerasnmt.atomic import replacing


def fill(catalogue: polib.POFile, translator: kerasnmt.Translator, **options: Any) -> None:
    entries = [
        each
        for each in catalogue
        if not (each.obsolete or each.msgstr or any(each.msgstr_plural.values()))
    ]
    texts = sorted({text for each in entries for text in (each.msgid, each.msgid_plural) if text})
    found = dict(zip(texts, translator.translate(texts, **options), strict=True))
    for entry in entries:
        if entry.msgid_plural:
            singular, plural = found[entry.msgid], found[entry.msgid_plural]
            entry.msgstr_plural = {n: plural if n else singular for n in entry.msgstr_plural}
        else:
            entry.msgstr = found[entry.msgid]
        if not entry.fuzzy:
            entry.flags.append("fuzzy")
    catalogue.encoding = "utf-8"
    catalogue.metadata["Content-Type"] = "text/plain; charset=UTF-8"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "input", "output"):
        parser.add_argument(name)
    parser.add_argument("--glossary")
    parser.add_argument("--source-prefix", default="")
    args = parser.parse_args()
    # polib would take a name that is no file for the text of a catalogue.
    if not Path(args.input).is_file():
        parser.error(f"there is no file {args.input}")
    catalogue, translator = polib.pofile(args.input), kerasnmt.Translator.load(args.model)
    fill(catalogue, translator, glossary=args.glossary, source_prefix=args.source_prefix)
    with replacing(args.output) as scratch:
        catalogue.save(str(scratch))


if __name__ == "__main__":
    main()
