"""Topics group texts that belong together, name them by their own words, and show a model's blind spots."""

import csv

import numpy as np
import pandas as pd
import pytest
from encoders import make_encoder

import thalweg
from thalweg._cli import main

SUBJECTS = {
    "billing": ["invoice", "receipt", "charge", "payment"],
    "delivery": ["parcel", "courier", "tracking", "package"],
    "account": ["password", "login", "profile", "username"],
    "jobs": ["welder", "vacancy", "salary", "interview"],
}
FILLER = ["the", "my", "please", "help", "with", "about", "today", "is"]


def tickets(rows, subjects, seed=0, words=3, filler=4):
    random = np.random.default_rng(seed)
    labels = random.choice(subjects, rows)
    each = ([*random.choice(FILLER, filler), *random.choice(SUBJECTS[own], words)] for own in labels)
    return [" ".join(random.permutation(row)) for row in each], labels


def purity(found, labels):
    commonest = (pd.Series(labels[own["rows"]]).value_counts().iloc[0] for own in found)
    return sum(commonest) / len(labels)


def test_each_topic_is_one_subject_and_is_named_by_its_words():
    texts, labels = tickets(400, list(SUBJECTS))
    found = thalweg.topics(texts, count=4)
    assert purity(found, labels) > 0.97
    assert sorted(row for own in found for row in own["rows"]) == list(range(400))
    assert [len(own["rows"]) for own in found] == sorted((len(own["rows"]) for own in found), reverse=True)
    for own in found:
        assert set(own["words"][:3]) <= set(SUBJECTS[labels[own["rows"][0]]])


def test_the_first_rows_are_typical_and_distinct_and_blanks_are_in_no_topic():
    texts, _ = tickets(200, ["billing", "delivery"])
    texts = ["invoice parcel weather", "", None, *texts, *[texts[0].upper()] * 50]
    found = thalweg.topics(pd.DataFrame({"id": range(len(texts)), "text": texts}), count=2)
    assert {row for own in found for row in own["rows"]} == set(range(len(texts))) - {1, 2}
    assert not [row for own in found for row in own["rows"][:60] if row == 0 or row > 202]


def test_an_encoder_joins_texts_that_share_no_word(tmp_path):
    make_encoder(tmp_path, [*FILLER, *np.ravel(list(SUBJECTS.values()))], alike=list(SUBJECTS.values()))
    texts, labels = tickets(400, list(SUBJECTS), words=1, filler=0)
    assert (
        purity(thalweg.topics(texts, 4, embedding=tmp_path), labels)
        > 0.9
        > purity(thalweg.topics(texts, 4), labels)
    )


@pytest.mark.parametrize("rows", [600, 60], ids=["by novelty", "by doubt"])
def test_with_a_model_the_new_subject_stands_out(rows):
    model = thalweg.Classifier(random_state=0).fit(*tickets(rows, list(SUBJECTS)[:3]))
    texts, labels = tickets(400, [*list(SUBJECTS)[:3] * 3, "jobs"], seed=1)
    found = thalweg.topics(texts, count=3, model=model)
    grouped = [row for own in found for row in own["rows"]]
    assert len(grouped) < 120
    assert set(np.flatnonzero(labels == "jobs")) <= set(grouped)
    assert any(set(labels[own["rows"]]) == {"jobs"} and own["words"][0] in SUBJECTS["jobs"] for own in found)


def test_novel_rows_are_named_by_what_sets_them_apart_from_the_usual_ones():
    model = thalweg.Classifier(random_state=0).fit(*tickets(600, list(SUBJECTS)[:3]))
    texts = [*tickets(60, list(SUBJECTS)[:3], seed=1)[0], *tickets(200, ["jobs"], seed=2)[0]]
    (topic,) = thalweg.topics(texts, count=1, model=model)
    assert set(topic["words"][:4]) == set(SUBJECTS["jobs"])


@pytest.mark.parametrize("texts", [[], [""], ["one"], ["same"] * 5, ["a", "b"], ["!", "?"]])
def test_there_are_no_more_topics_than_distinct_texts(texts):
    found = thalweg.topics(texts)
    assert len(found) <= len(set(texts))
    assert sum(len(own["rows"]) for own in found) == sum(map(bool, texts))


@pytest.mark.parametrize(
    ("X", "count", "cause"),
    [
        (["a b"], 0, "count"),
        (np.zeros((9, 2)), 2, "text"),
        (pd.DataFrame({"a": [1, 2], "b": [3, 5]}), 2, "'a'"),
    ],
)
def test_what_has_no_topics_is_refused(X, count, cause):
    with pytest.raises(ValueError, match=cause):
        thalweg.topics(X, count)


def test_the_command_writes_each_topics_most_typical_row_first(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts, _ = tickets(200, list(SUBJECTS))
    (tmp_path / "pile.txt").write_text("\n".join([*texts, "=1+1 parcel courier \x1b[31m"]))
    assert not main(["topics", "pile.txt", "--count", "4", "-o", "topics.csv"])
    shown = capsys.readouterr().out
    assert "Topic 4" in shown
    assert "\x1b" not in shown
    with (tmp_path / "topics.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["topic"][0] for row in rows[:8]] == list("12341234")
    assert all(row["text"] in shown for row in rows[:4])
    lines = {int(row["row"]): row["text"] for row in rows}
    assert [lines[number] for number in range(1, 201)] == texts
    assert lines[201].startswith("'=1+1")
