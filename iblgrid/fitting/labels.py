"""The names of people, problems and options: which are the same, their order, and their types."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import pandas as pd

TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
# Direction marks, soft hyphens and spaces of no width. Joiners stay, as part of Persian words.
INVISIBLE = re.compile("[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# Without leading zeros or many digits, which a number would lose.
NUMBER = re.compile(r"[+-]?(?=\.?[0-9])(0|[1-9][0-9]{0,17})?(\.[0-9]*)?([eE][+-][0-9]{1,3})?")


def plain(text: str) -> str:
    """One spelling for texts that look the same."""
    text = unicodedata.normalize("NFKC", INVISIBLE.sub("", text))
    return " ".join(text.replace("\N{MINUS SIGN}", "-").split())


def as_choice(label: object) -> str:
    """One spelling for each option: lower case, 0.5 for +.50, and a for the list ['a']."""
    text = plain(str(label)).lower()
    if keys := re.fullmatch(r"""\[ ?(?:'([^']*)'|"([^"]*)"|([^,;'" ]*)) ?\]""", text):
        text = "".join(keys.groups(""))
    if not (number := re.fullmatch(r"(?:\+|(-))?(?=[.,]?\d)(\d*)(?:[.,](\d*?)0*)?", text)):
        return text
    sign, whole, fraction = number.groups("")
    size = (whole or "0") + "." * bool(fraction) + fraction
    return size if size == "0" else sign + size


def same_truths(names: Iterable[str]) -> dict[str, str]:
    """1 or 0 for each name, if all are truth values and one is written in two ways. Else empty."""
    digits = {name: TRUTHS.get(name.lower(), name) for name in names if name}
    values = set(digits.values())
    return digits if values <= {"0", "1"} and len(values) < len(digits) else {}


def natural(name: str) -> tuple[list[object], str]:
    """A key that sorts numbers by their values, and p9 before p10."""
    if NUMBER.fullmatch(number := as_choice(name)):
        return ["", Decimal(number), ""], name
    parts = re.split(r"([0-9]{1,18})", name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def value_of(text: str) -> object:
    """The number or the truth value that a text spells, or else the text."""
    if NUMBER.fullmatch(word := text.strip().lower()):
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    return {"true": True, "false": False}.get(word, text)


def as_values(texts: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(texts, use_na_sentinel=False)
    values = pd.Series([text if pd.isna(text) else value_of(text) for text in distinct])
    return values.take(codes).set_axis(texts.index)
