"""Write the tokeniser's character table from Unicode 14, the version in Python 3.11.

Stored models depend on the table, so it is generated once and shipped. A different table needs a new
encoder version. Each code point gets a kind (top two bits) and a value:

- space: ends a word;
- letter: continues a word;
- single: a token by itself (punctuation, emoji, and characters of scripts written without spaces);
- mark: its value is added to the character before it.

A composed character's value is the sum of its parts' values, so composed and decomposed spellings agree
whatever the order of their marks. Case and compatibility forms (full-width, styled) are folded.
"""

import sys
import unicodedata
import zlib
from pathlib import Path

import numpy as np

SPACE, LETTER, SINGLE, MARK = range(4)
UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x0F00, 0x109F),  # Tibetan, Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # Japanese kana
    (0x3400, 0x9FFF),  # Chinese characters
    (0x20000, 0x3FFFF),
)
LOOKALIKES = {"‘": "'", "’": "'", "ʼ": "'", "“": '"', "”": '"', "„": '"', "‐": "-", "ς": "σ"}


def is_invisible(character):
    variation_selector = unicodedata.name(character, "").startswith("VARIATION SELECTOR")
    return variation_selector or (unicodedata.category(character) == "Cf" and character != "\u200b")


def is_mark(character):
    hangul_vowel_or_final = 0x1160 <= ord(character) <= 0x11FF
    return hangul_vowel_or_final or unicodedata.category(character).startswith("M")


def fold(character):
    """The character as one base letter and its marks."""
    parts = unicodedata.normalize("NFKD", character)
    if parts[0] == " " or not all(map(is_mark, parts[1:])):
        parts = unicodedata.normalize("NFD", character)
    return unicodedata.normalize("NFD", LOOKALIKES.get(parts, parts).lower())


def describe(character):
    """The kind and value of one character."""
    if is_invisible(character):
        return MARK, 0
    if character.isspace() or unicodedata.category(character) in ("Cc", "Cf"):
        return SPACE, ord(character)
    parts = fold(character)
    value = sum(
        zlib.adler32(part.encode()) ** 3 % 134217689 if is_mark(part) else ord(part) for part in parts
    )
    base = parts[0]
    if is_mark(base):
        return MARK, value
    spaced = not any(first <= ord(base) <= last for first, last in UNSPACED)
    return (LETTER if spaced and (base.isalnum() or base == "_") else SINGLE), value


def main():
    if unicodedata.unidata_version != "14.0.0":
        sys.exit("Run this with Python 3.11, which has Unicode 14.")
    kinds, values = np.array([describe(chr(point)) for point in range(0x110000)], dtype=np.uint32).T
    table = kinds << 30 | values
    target = Path(__file__).parents[1] / "src/thalweg/_features/text/characters.npz"
    # Most values are the code point itself, so the difference compresses to almost nothing.
    np.savez_compressed(target, difference=table - np.arange(len(table), dtype=np.uint32))


if __name__ == "__main__":
    main()
