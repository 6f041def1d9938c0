"""What can look wrong with a translation. docs/checks.md says how each is found."""

REFUSED = "refused"
NO_TRANSLATION = "no_translation"
CUT = "cut"
LOOP = "loop"
NUMBER = "number"
CURRENCY = "currency"
UNIT = "unit"
CODE = "code"
OMISSION = "omission"
COPY = "copy"
UNKNOWN_TOKEN = "unknown_token"
MISSING_TERM = "missing_term"
CHARACTER = "character"
PLACEHOLDER = "placeholder"
LOW_CONFIDENCE = "low_confidence"
FORCED_TERM = "forced_term"
TAG = "tag"
MARKUP = "markup"
EMPTY = "empty"
OUTDATED = "outdated"
TOO_LONG = "too_long"
DUPLICATE = "duplicate"
LABEL = "label"
WRONG_LANGUAGE = "wrong_language"

# Worst first.
MEANINGS = {
    REFUSED: "The source could not be read, or is past a limit, so it was not translated.",
    NO_TRANSLATION: "The rules allow no translation.",
    WRONG_LANGUAGE: "The source seems to be in another language than the model reads.",
    EMPTY: "The translation came out empty, so the source was kept.",
    CUT: "The translation was cut at the length limit.",
    NUMBER: "A number was changed, lost or added.",
    CURRENCY: "A currency was changed or lost.",
    OUTDATED: "A person's translation was kept, but its source has changed.",
    UNIT: "A unit of measurement became another.",
    CODE: "Something that looks like code, or a variable, was changed or lost.",
    TOO_LONG: "The translation is longer than the file allows for this text.",
    DUPLICATE: "A different source got the same translation.",
    OMISSION: "Part of the source seems to be left out.",
    LOOP: "The translation repeats itself.",
    COPY: "Some or all of the source was left untranslated.",
    UNKNOWN_TOKEN: "The model could not spell a character; \ufffd marks the place.",
    MISSING_TERM: "A glossary term is missing.",
    CHARACTER: "A sign, or a letter of a name, did not come through.",
    PLACEHOLDER: "The model had to be made to write a placeholder, which may be misplaced.",
    LOW_CONFIDENCE: "The model was unsure of its translation.",
    LABEL: "The model had only one or two words to go by, and no memory or glossary.",
    FORCED_TERM: "A glossary term may not fit its sentence.",
    MARKUP: "The translation's markup had to be repaired.",
    TAG: "A tag may be round the wrong words.",
}
_RANKS = {name: rank for rank, name in enumerate(MEANINGS)}


def severity(names: list[str]) -> float:
    """Higher is worse. One flag outweighs all the milder ones together."""
    return sum(0.5 ** _RANKS.get(name, len(_RANKS)) for name in set(names))


def worst_first(names: list[str]) -> list[str]:
    """Each once."""
    return sorted(dict.fromkeys(names), key=lambda name: _RANKS.get(name, len(_RANKS)))
