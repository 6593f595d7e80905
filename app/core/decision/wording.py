"""The default words in which a reason is given, made from a feature's name and direction.

A text must be true of everyone who gets it. So only a number with a direction is called too high or too
low, and a name that is not understood is quoted in a sentence that is grammatical whatever it holds.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from app.core.column_names import split_name
from app.core.decision import vocabulary
from app.core.serving.features import Feature

_NOUNS = vocabulary.COUNTED | vocabulary.PLURAL_AMOUNTS | vocabulary.AMOUNTS | vocabulary.DURATIONS
_COUNT_MARKS = ("n", "no", "num", "cnt")
_KNOWN_WORDS = _NOUNS | vocabulary.LABELS | {*vocabulary.SHORT_FORMS, *_COUNT_MARKS, "credit", "due"}
_COUNT = re.compile(r"(?:number|count|n|no(?= of))(?: of)? (.+)|(.+) (?:count|no|number)")
_MISSED_PAYMENTS = re.compile(r"(recent )?(late|missed|returned) (re)?payments\b")
_DIGITS = re.compile(r"(\d+)")


class DefaultWording(NamedTuple):
    """`text` is for an ordinary value; the other two are for a blank and for a special code."""

    code: str
    text: str
    text_if_blank: str
    text_if_special: str


def default_wording(feature: Feature) -> DefaultWording:
    subject = _subject(feature.name)
    return DefaultWording(
        feature.name if feature.name.strip() else "unnamed",
        _text(feature, subject),
        f"No information was available on {subject}.",
        f"No actual figure was on record for {subject}.",
    )


def _text(feature: Feature, subject: str) -> str:
    noun = _head_noun(subject)
    if not feature.is_number or noun in vocabulary.LABELS:
        return f"The information on {subject} points to a higher risk."
    if not feature.direction:
        return f"The figure for {subject} is in a range that carries a higher risk."
    rising = feature.direction > 0
    if feature.is_flag:
        return f'The record shows "{"yes" if rising else "no"}" for {subject}.'
    opening = subject[0].upper() + subject[1:]
    level = "high" if rising else "low"
    counted = subject.removeprefix("number of ")
    if _head_noun(counted) in vocabulary.COUNTED or _MISSED_PAYMENTS.match(counted):
        return f"Too {'many' if rising else 'few'} {counted}."
    if noun in vocabulary.DURATIONS:
        return f"{opening} is too {'long' if rising else 'short'}."
    if noun in vocabulary.PLURAL_AMOUNTS:
        return f"{opening} are too {level}."
    if noun in vocabulary.AMOUNTS or noun == "number":
        return f"{opening} is too {level}."
    return f"The figure for {subject} is too {level}."


def _subject(name: str) -> str:
    """The name as a phrase, with its short forms spelt out. A code such as `A9` stays as it is."""
    words = [part for word in split_name(name) for part in _parts(word.lower())]
    if not any(len(word) > 3 or word in _KNOWN_WORDS for word in words if not word.isdigit()):
        return name.strip() or "an unnamed field"
    phrase = " ".join(vocabulary.SHORT_FORMS.get(word, word) for word in words)
    for pattern, replacement in vocabulary.PHRASES:
        phrase = re.sub(pattern, replacement, phrase)
    if count := _COUNT.fullmatch(phrase):
        things = count[1] or count[2]
        plural = re.sub(r"ys$", "ies", f"{things}s")
        return f"number of {plural if plural.split()[-1] in vocabulary.COUNTED else things}"
    return phrase


def _parts(word: str) -> list[str]:
    """Digits stand apart, and two known words that were run together are parted: `debtinc`, `ninq`."""
    if len(pieces := list(filter(None, _DIGITS.split(word)))) > 1:
        return [part for piece in pieces for part in _parts(piece)]
    if word not in _KNOWN_WORDS:
        for at in range(1, min(len(word), 20)):
            if word[:at] in _KNOWN_WORDS and word[at:] in _KNOWN_WORDS - {"n"}:
                return [word[:at], word[at:]]
    return [word]


def _head_noun(phrase: str) -> str:
    """The word that the verb must agree with: `years` in "years at address"."""
    first, *others = phrase.split()
    words = [first, *takewhile(lambda word: word not in vocabulary.QUALIFIERS, others)]
    return next((word for word in reversed(words) if not word.isdigit()), first)
