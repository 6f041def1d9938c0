"""A translation that repeats itself, or its source."""

import difflib
import operator

import regex

_WORD, _LETTERS = regex.compile(r"\w+"), regex.compile(r"[\pL\pM]+")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Thai}]{4}")
_LONG_STRETCH = 4  # words in small letters
_LARGE_SHARE = 0.85
_STUTTER = regex.compile(r"(\w{1,4}?)\1{3,}")
_LONGEST_TURN = 12  # in words


def loops(source: str, text: str) -> bool:
    """More turns of the same words in a row than the source has of any."""
    for measure, margin in ((_longest_stutter, 8), (_most_repeated, 3)):
        spare = measure(text) - margin
        if spare >= 0 and spare >= measure(source):
            return True
    return False


def _longest_stutter(text: str) -> int:
    """In characters, inside a word or a number."""
    return max((len(each[0]) for each in _STUTTER.finditer(text)), default=0)


def _most_repeated(text: str) -> int:
    """The most words in a row that repeat those just before them, a whole turn at least."""
    words = _WORD.findall(text.lower())
    # Scripts without spaces repeat characters.
    if len(text) > 20 * len(words):
        words = list(text)
    most, seen_before = 0, len(words) - len(set(words))
    for turn in range(1, min(_LONGEST_TURN, len(words) // 2, seen_before) + 1):
        run = max(map(len, bytes(map(operator.eq, words, words[turn:])).split(b"\0")))
        most = max(most, run if run >= turn else 0)
    return most


def copies(source: str, text: str, strictness: float = 1.0) -> bool:
    """Most of a source of several words, or a stretch of it that cannot be a name."""
    wanted, written = _LETTERS.findall(source), _LETTERS.findall(text)
    if wanted == written:
        return len(wanted) > 1 or bool(_UNSPACED.search(source))
    one, other = ([word.lower() for word in words] for words in (wanted, written))

    def too_many(in_a_row: int, in_all: int) -> bool:
        share = in_all / max(len(wanted), _LONG_STRETCH)
        return in_a_row * strictness >= _LONG_STRETCH or share * strictness >= _LARGE_SHARE

    # Few translations share enough words to be worth matching.
    shared = sum(map(set(other).__contains__, one))
    if not too_many(shared, shared):
        return False
    blocks = difflib.SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    stretch = max(sum(map(str.islower, wanted[at : at + size])) for at, _, size in blocks)
    return too_many(stretch, sum(size for *_, size in blocks))
