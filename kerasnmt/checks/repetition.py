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
    stutters = _longest_stutter(text) >= _longest_stutter(source) + 8
    return stutters or _most_repeated(text) >= _most_repeated(source) + 3


def _longest_stutter(text: str) -> int:
    """In characters, inside a word or a number."""
    return max((len(each[0]) for each in _STUTTER.finditer(text)), default=0)


def _most_repeated(text: str) -> int:
    """The most words in a row that repeat those just before them, a whole turn at least."""
    words = _WORD.findall(text.lower())
    # Scripts without spaces repeat characters.
    if len(text) > 20 * len(words):
        words = list(text)
    most = 0
    for turn in range(1, min(_LONGEST_TURN, len(words) // 2) + 1):
        run = max(map(len, bytes(map(operator.eq, words, words[turn:])).split(b"\0")))
        most = max(most, run if run >= turn else 0)
    return most


def copies(source: str, text: str, strictness: float = 1.0) -> bool:
    """Most of a source of several words, or a stretch of it that cannot be a name."""
    wanted, written = _LETTERS.findall(source), _LETTERS.findall(text)
    if wanted == written:
        return len(wanted) > 1 or bool(_UNSPACED.search(source))
    one, other = ([word.lower() for word in words] for words in (wanted, written))
    blocks = difflib.SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    stretch = max(sum(map(str.islower, wanted[at : at + size])) for at, _, size in blocks)
    share = sum(size for *_, size in blocks) / max(len(wanted), _LONG_STRETCH)
    return stretch * strictness >= _LONG_STRETCH or share * strictness >= _LARGE_SHARE
