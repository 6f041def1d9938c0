"""A byte-level vocabulary, and an untrained language model with a chat template."""

import functools

import pytest
import tokenizers

import kerasnmt
from kerasnmt.engine.frames import Frame
from kerasnmt.translator import pipeline
from kerasnmt.translator.conversations import read_prompts
from tests import tiny

END, START_TURN, END_TURN = range(3)
CHAT = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ message.content | trim }}{{ eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
LANGUAGES = {"source_language": "en", "target_language": "deu_Latn"}
ASKED = "Translate this English text into German. Reply with the translation alone.\n\n"


def chat(message, *earlier):
    """What CHAT writes for a user's message after these pairs of a role and a content."""
    turns = (
        f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in (*earlier, ("user", message))
    )
    return "".join(turns) + "<|im_start|>assistant\n"


class Scripted:
    """An engine in place of the search. `answer` is given a sentence and its prompt."""

    def __init__(self, translator, answer=lambda text, prompt: text.upper(), **options):
        self.translator, self.answer, self.options = translator, answer, options
        self.ids, self.prompts = [], []

    def hypotheses(self, texts, **more):
        turns, options = read_prompts(texts, self.options | more)
        graphs = self.translator._graphs(options)
        self.setup = graphs.setup
        return pipeline.translate(turns, graphs, self, keep_going=False)

    def decode(self, sentences, early=None):
        if not sentences:
            return []
        frame = Frame(self.translator.tokenizer, self.setup.prompt_tensors(sentences))
        ids = frame.sources([each.text for each in sentences]).to_list()
        prompts = [byte_level().decode(each, skip_special_tokens=False) for each in ids]
        self.ids, self.prompts = self.ids + ids, self.prompts + prompts
        answers = map(self.answer, (each.source for each in sentences), prompts)
        return [[kerasnmt.Hypothesis(each, -1.0, True, 3)] for each in answers]


@functools.cache
def byte_level():
    library = tokenizers.Tokenizer(tokenizers.models.BPE())
    library.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    library.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    lines = [f"{source} X Q 98 97\n\n{target}" for source, target in tiny.pairs(100)]
    library.train_from_iterator(lines, trainer)
    library.add_tokens(["<think>"])
    return library


def json_tokenizer(**settings):
    settings = {"padding_id": END_TURN, "eos_id": END_TURN, **settings}
    return kerasnmt.JsonTokenizer(byte_level().to_str(), **settings)


@pytest.fixture(scope="package")
def chatting():
    tokenizer = json_tokenizer()
    model = tiny.transformer(
        tokenizer.vocab_size,
        {"eos_id": (END_TURN, END), "max_decode_length": 12},
        transformer_type="language_model",
        padding_value=END_TURN,
        zero_padding=False,
        start_id=END,
        start_prompts=False,
    )
    model.set_weights([weights * 0 for weights in model.get_weights()])
    return kerasnmt.Translator(tiny.shake(model, 0.5), tokenizer, defaults={"chat_template": CHAT})
