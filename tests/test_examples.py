import runpy
import sys
from unittest import mock

import polib

from examples import hooks, translate_po

CATALOGUE = r"""
#, c-format
msgid "red dog %s runs.\n"
msgstr ""

msgid "bird."
msgstr "kept"

msgid "{n} cat."
msgid_plural "{n} cat <b>sings</b>."
msgstr[0] ""
msgstr[1] ""
"""


def run(example, monkeypatch, *arguments):
    monkeypatch.setattr("sys.argv", ["example", *map(str, arguments)])
    example.main()


def test_a_catalogue(translator_file, tmp_path, monkeypatch):
    source, target, terms = (tmp_path / name for name in ("app.po", "de.po", "terms.tsv"))
    source.write_text(CATALOGUE)
    terms.write_text("dog\tVogel\n")
    run(translate_po, monkeypatch, translator_file, source, target, "--glossary", terms)
    first, kept, counted = polib.pofile(str(target))
    assert (first.msgstr.count("%s"), first.msgstr[-1], first.fuzzy) == (1, "\n", True)
    assert "Vogel" in first.msgstr
    assert (kept.msgstr, kept.fuzzy) == ("kept", False)
    assert [text.count("{n}") + text.count("b>") for text in counted.msgstr_plural.values()] == [
        1,
        3,
    ]


def test_hooks(translator_file, monkeypatch, capsys):
    run(hooks, monkeypatch, translator_file, "red dog runs here.")
    printed = capsys.readouterr().out.splitlines()
    assert printed[:3] == [
        "NoStutter: rot Hund läuft hier.",
        "Confident: rot Hund läuft hier.",
        "FirstTokens: rot Hund läuft",
    ]
    assert "  step 0: 1 paths, then 4" in printed


def test_a_batch_of_back_translation(translator_file, monkeypatch):
    # Beam pins a protobuf that kerasnmt cannot import, so only the workers' part runs here.
    beam = mock.Mock(DoFn=object)
    for name in ("", ".metrics", ".options.pipeline_options"):
        monkeypatch.setitem(sys.modules, f"apache_beam{name}", beam)
    worker = runpy.run_module("examples.back_translate")["BackTranslate"]
    worker = worker(str(translator_file), "float32", {})
    worker.setup()
    lines = [b"red\tdog  runs.\r", b"", b"caf\xe9", b"blue bird sings."]
    assert list(worker.process(lines)) == [
        "rot Hund läuft.\tred dog runs.",
        "blau Vogel singt.\tblue bird sings.",
    ]
    counted = [call.args[1] for call in beam.Metrics.counter.call_args_list]
    assert counted == ["refused", "kept", "kept"]
