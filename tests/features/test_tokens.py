"""The compiled tokeniser against a plain Python one, and against keys that stored models depend on."""

import hashlib
import os
import random
import subprocess
import sys
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thalweg._features.text.counting import count, key_table, look_up
from thalweg._features.text.tokens import LETTERS, PHRASE, WORD, Grams, characters

SPACE, LETTER, SINGLE, MARK = range(4)
BASE, ODD, WRAP = 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 2**64
GRAMS = [Grams(), Grams(2), Grams(3, 2, 5), Grams(2, 1, 3)]
AWKWARD = "aZ09_ \t\n\0.,'’éÉßİıǅΣςя中カ한ｶＡ²ﬁกิ\u0301\u0323\u200b\u200d\ufe0f\ufeff\u1161👍🏽\U0010ffff"


def tokens(text):
    """Each token as its letters' values. A mark adds to the letter before it."""
    found, previous = [], SPACE
    for character in text:
        kind, value = divmod(int(characters()[ord(character)]), 2**30)
        if kind == MARK:
            if previous != SPACE:
                found[-1][-1] += value
            continue
        if kind == previous == LETTER:
            found[-1].append(value)
        elif kind != SPACE:
            found.append([value])
        previous = kind
    return found


def key(values, kind):
    value = sum(item * BASE**power for power, item in enumerate(reversed(values))) % WRAP
    for _ in range(2):
        value = (value ^ value >> 32) * ODD % WRAP
    return ((value ^ value >> 32) << 2 | kind) % WRAP


def reference(text, grams):
    words = phrases = [key(token, WORD) for token in tokens(text)]
    terms = Counter(words)
    for length in range(1, grams.words):
        phrases = [key(pair, PHRASE) for pair in zip(phrases, words[length:], strict=False)]
        terms.update(phrases)
    for token in tokens(text) if grams.longest else ():
        edged = [ord(" "), *token, ord(" ")]
        for size in range(grams.shortest, grams.longest + 1):
            starts = range(len(edged) - max(size, 2) + 1)  # none at the closing edge
            terms.update(key(edged[at : at + size], LETTERS) for at in starts)
    return terms


def by_key(rows, keys):
    pairs = list(zip(keys[rows.indices].tolist(), rows.values.tolist(), strict=True))
    return [dict(pairs[start:stop]) for start, stop in zip(rows.indptr, rows.indptr[1:], strict=False)]


def compiled(texts, grams=GRAMS[0], threads=1):
    """Each text's terms, on which counting and looking up must agree."""
    array = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
    corpus = count(array, grams, threads)
    counted = by_key(corpus.select(np.arange(len(corpus.keys))), corpus.keys)
    some = corpus.keys[::2].copy()
    rows, lengths = look_up(array, grams, key_table(some), threads)
    known = set(some.tolist())
    assert by_key(rows, some) == [{k: n for k, n in terms.items() if k in known} for terms in counted]
    assert lengths.tolist() == list(map(len, counted))
    assert len(corpus.spellings(np.arange(len(corpus.keys)))) == len(corpus.keys)
    return counted


@given(
    st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from(AWKWARD), max_size=40), max_size=5),
    st.sampled_from(GRAMS),
)
def test_any_unicode_text_tokenises_as_the_reference_does(texts, grams):
    assert compiled(texts, grams) == [reference(text, grams) for text in texts]


@given(
    st.text(st.characters(min_codepoint=0xC0, max_codepoint=0x52F) | st.sampled_from("ệ한が a"), max_size=12)
)
def test_composed_and_decomposed_accents_are_the_same_word(text):
    composed, decomposed = compiled([unicodedata.normalize(form, text) for form in ("NFC", "NFD")], GRAMS[2])
    assert composed == decomposed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It’s a 10/10, I_think!", ["It", "’", "s", "a", "10", "/", ",", "I_think", "!"]),
        ("Größe naïve Ωμέγα привет", ["Größe", "naïve", "Ωμέγα", "привет"]),
        ("很好吃ok", ["很", "好", "吃", "ok"]),
        ("नमस्ते 안녕 مرحبا", ["नमस्ते", "안녕", "مرحبا"]),
        ("so👍👎good", ["so", "👍", "👎", "good"]),
    ],
)
def test_words_are_recoverable_in_any_script(text, words):
    corpus = count(pa.array([text], pa.large_string()), Grams(), 1)
    assert corpus.spellings(np.arange(len(corpus.keys))).to_pylist() == words


def test_case_and_width_are_folded_and_accents_are_not():
    upper, lower, bare = compiled(["CAFÉ ΟΔΟΣ Ａ１", "café οδος a1", "cafe οδος a1"])
    assert upper == lower != bare


GOLDEN = {
    "good": 0xF3549F263581EC99,
    "café": 0xF92FAF40E4FC6689,
    "Größe": 0xBF482091AD65C355,
    "привет": 0x40E9BFFFF317EBE9,
    "ΟΔΟΣ": 0xD05CF14E110108C5,
    "好": 0x6037AA4EEC08C06D,
    "カ": 0x4B0B1FB7B3F08BA5,
    "안녕": 0x45D5AE445BCA57F1,
    "नमस्ते": 0x6A62C68503A9AF55,
    "👍": 0x7BFA8C85519639A9,
}


def test_keys_are_those_that_stored_models_hold():
    assert [list(terms) for terms in compiled(list(GOLDEN))] == [[key] for key in GOLDEN.values()]
    (terms,) = compiled(["Ça va, 世界 👍"], Grams(3, 2, 5))
    assert (len(terms), sum(terms) % WRAP) == (38, 0xC0C34A81C094D309)
    assert hashlib.sha256(characters().astype("<u4")).hexdigest()[:16] == "92fd479d3ac923af"


def random_bytes(chance):
    """Awkward characters, any code point, and UTF-8 that is broken or cut short."""
    pieces = [
        lambda: "".join(chance.choices(AWKWARD, k=chance.randrange(12))).encode(),
        lambda: chr(chance.randrange(0x110000)).encode(errors="surrogatepass"),
        lambda: chance.choice(AWKWARD).encode() * chance.choice([1, 2, 3, 60]),
        lambda: chance.randbytes(chance.randrange(4)),
        lambda: chance.choice(AWKWARD).encode()[:-1],
    ][: chance.choice([3, 5])]
    return b"".join(chance.choice(pieces)() for _ in range(chance.randrange(5)))


def fuzz(inputs):
    chance = random.Random(0)
    while inputs > 0:
        texts = [random_bytes(chance) for _ in range(chance.choice([1, 1, 1, 2, 5, 40]))]
        grams = chance.choice(GRAMS)
        array = pa.array([b"before", *texts], pa.large_binary()).view(pa.large_string())[1:]
        for text, terms in zip(texts, compiled(array, grams), strict=True):
            if text.decode(errors="ignore").encode() == text:
                assert terms == reference(text.decode(), grams), text
        inputs -= len(texts)


def test_fuzzed_bytes_stay_within_bounds(fuzz_inputs):
    """NUMBA_BOUNDSCHECK counts when a kernel is first loaded, so this file runs as a script."""
    command = [sys.executable, __file__, str(fuzz_inputs)]
    run = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_threads_change_nothing_when_later_rows_outgrow_the_table_of_terms():
    blank = [" " * 1000] * 110 + ["The same"]
    later = [" ".join(f"w{(row * 100 + k) % 90_000}" for k in range(150)) + " the" for row in range(1100)]
    texts = blank * 2 + later
    assert compiled(texts, Grams(2), threads=8) == compiled(texts, Grams(2))


@pytest.mark.parametrize("grams", GRAMS)
def test_a_text_that_outgrows_the_working_space_has_the_same_terms(monkeypatch, grams):
    monkeypatch.setattr("thalweg._features.text.tokens.USUAL_ROOM", 64)
    texts = ["short", "x" * 3000, " ".join(f"w{k % 150}" for k in range(900)), "short again"]
    assert compiled(texts, grams) == [reference(text, grams) for text in texts]


def test_only_a_texts_distinct_terms_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("thalweg._features.text.tokens.USUAL_ROOM", 64)
    monkeypatch.setattr("thalweg._features.text.counting._MOST_ROOM", 128)
    repetitive = "a b c d " * 1000
    assert compiled([repetitive], Grams(3)) == [reference(repetitive, Grams(3))]
    with pytest.raises(ValueError, match="text in row 2 has more distinct words"):
        compiled(["short", " ".join(map(str, range(100)))], Grams(3))


def test_threads_change_nothing():
    chance = random.Random(0)
    texts = [f"{n % 97} {n} " + "x" * 400 + chance.choice(AWKWARD) for n in range(1000)]
    assert compiled(texts, Grams(2), threads=3) == compiled(texts, Grams(2))


if __name__ == "__main__":
    fuzz(int(sys.argv[1]))
