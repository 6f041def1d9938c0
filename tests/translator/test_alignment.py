import concurrent.futures
import re
from types import SimpleNamespace

import numpy as np
import sentencepiece

import kerasnmt
from kerasnmt.engine.alignment import MOST_TOKENS, Aligner, consensus
from kerasnmt.engine.frames import Frame
from kerasnmt.engine.token_spans import TokenSpans, find_words
from kerasnmt.ops.choice import resolve
from kerasnmt.tokenizers.marian import MarianTokenizer
from tests import tiny


def with_tags(translator, pairs, **options):
    """The text and flags that each source gets if the model writes the given translation."""

    def decode(sentences, early):
        return [[kerasnmt.Hypothesis(pairs[each.index][1])] for each in sentences]

    found = translator.hypotheses(
        [source for source, _ in pairs],
        batching=lambda _: SimpleNamespace(decode=decode),
        checks=False,
        **options,
    )
    return [(each.text, each.flags) for (each,) in found]


def test_consensus_finds_the_heads_that_align_whether_on_time_or_a_step_late():
    chance, right = np.random.default_rng(0), []
    for _ in range(20):
        truth = chance.permutation(12)
        attention = chance.dirichlet(np.full(12, 0.3), (4, 4, 13))
        attention[2:, 0] = np.eye(12)[11]  # These stare at the full stop.
        for layer, head, late, wrong in [(0, 1, 1, 0), (1, 2, 1, 3), (3, 1, 0, 6), (2, 3, 0, 9)]:
            looks = truth.copy()
            looks[wrong : wrong + 3] = (truth[wrong : wrong + 3] + chance.integers(1, 12, 3)) % 12
            attention[layer, head, late : late + 12] = np.eye(12)[looks]
        right.append(consensus(attention).argmax(1) == truth)
    # The best single head has three quarters right.
    assert np.mean(right) > 0.85


def test_a_trained_model_puts_each_tag_on_its_word(translator):
    texts, expected = [], []
    for number, pair in enumerate(tiny.pairs(40, seed=1)):
        word = re.findall(r"\w+", pair[0])[number % len(pair[0].split())]
        other = tiny.WORDS[word]
        texts.append((pair[0].replace(word, f"<b>{word}</b>"), pair[1]))
        expected.append(pair[1].replace(other, f"<b>{other}</b>"))
    found = [text for text, _ in with_tags(translator, texts)]
    assert sum(map(str.__eq__, found, expected)) >= 38


def test_an_answer_depends_on_no_other_text_or_thread(translator):
    pairs = [
        *tiny.pairs(6),
        ("red {x} 你好 dog " * 9, "rot {x} Hund " * 9),
        ("dog", ""),
        (" ", "a"),
    ]
    together = translator.align(*zip(*pairs, strict=True), source_prefix=["", "cat "] * 4 + [""])
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        alone = pool.map(
            lambda at: translator.align(*zip(pairs[at]), source_prefix="cat " * (at % 2))[0],
            range(9),
        )
    for one, other in zip(together, alone, strict=True):
        assert one.links.shape == (len(one.target_words), len(one.source_words))
        np.testing.assert_allclose(one.links, other.links, atol=1e-3)


def test_a_forced_pass_scores_each_pair_as_the_scorer_does(translator):
    pairs = [("red dog sings.", "rot Hund singt."), ("cat", "blau Vogel hier"), ("bird.", "Vogel.")]
    graphs = translator._graphs({})
    aligner, frame = graphs.aligner, graphs.setup.frame
    rows = [
        ("", *(aligner.side(text, find_words([text])[0], at) for at, text in enumerate(pair)))
        for pair in pairs
    ]
    totals = [each.log_probs.sum() for each in aligner.force(rows, frame, scored=True)]
    np.testing.assert_allclose(totals, translator.score(*zip(*pairs, strict=True)), atol=1e-3)


def test_whole_sentences_and_copies_need_no_model(translator, monkeypatch):
    monkeypatch.delattr(Aligner, "_attend")
    pairs = [("<b>red dog.</b>", "rot Hund."), ("1 <b>2</b> 3", "1 2 3")]
    assert with_tags(translator, pairs) == [("<b>rot Hund.</b>", []), ("1 <b>2</b> 3", [])]


def test_a_long_placeholder_is_one_word_and_a_long_sentence_is_guessed(translator):
    own = "[[" + "a b " * MOST_TOKENS + "]]"
    pair = (f"red <b>{own}</b> dog.", f"{own} rot Hund.")
    found = with_tags(translator, [pair], placeholder_patterns=[r"\[\[.*?\]\]"])
    assert found == [(f"<b>{own}</b> rot Hund.", [])]
    many = MOST_TOKENS + 100
    pair = ("red " * many + "<b>a dog</b>", "rot " * many + "ein Hund")
    assert with_tags(translator, [pair]) == [("rot " * many + "<b>ein Hund</b>", ["tag"])]


def test_marian_ids_reach_an_ensemble_led_by_an_lstm(monkeypatch):
    model = tiny.piece_model()
    spelled = sentencepiece.SentencePieceProcessor(model_proto=model).encode(
        "red dog rot Hund", out_type=str
    )
    pieces = ["<pad>", "<unk>", "</s>", ">>deu<<", *sorted(set(spelled))]
    tokenizer = MarianTokenizer(model, model, pieces)
    search = kerasnmt.SequenceBeamSearch(eos_id=2)
    lstm = kerasnmt.LSTMEncoderDecoder(len(pieces), hidden_size=8, num_heads=1, beam_search=search)
    members = [lstm, tiny.transformer(len(pieces), {"eos_id": 2})]
    aligner = Aligner(kerasnmt.Ensemble(members), TokenSpans(tokenizer), resolve(), lambda f, *_: f)
    seen, attend = [], Aligner._attend
    monkeypatch.setattr(Aligner, "_attend", lambda *given: seen.extend(given[1]) or attend(*given))
    (found,) = aligner.align([(">>deu<< ", "red cat dog", "rot Hund")], (), Frame(tokenizer, {}))
    source, target = (
        tokenizer.tokenize([">>deu<< red cat dog"]),
        tokenizer.tokenize_target(["rot Hund"]),
    )
    assert seen == [([*source.to_list()[0], 2], [*target.to_list()[0], 2])]
    assert found.links.shape == (2, 3) and found.links.min() > 0
