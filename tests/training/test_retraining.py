"""What a continued model says of itself, held against new rows."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg._errors import InputError
from thalweg._model.repeats import may_have_seen
from thalweg._model.seen import SeenRows
from thalweg._model.trust.profile import centres_and_spreads

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STREAMED = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def train(tmp_path):
    def fit(rows, **settings):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        target = None if "from_model" in settings else "label"
        return thalweg.train(tmp_path / "rows.csv", target, random_state=0, n_jobs=1, **settings)

    return fit


def reviews(count, seed, classes=range(2)):
    """Texts that a model can learn by heart, though only about three in four can be told apart."""
    random = np.random.default_rng(seed)
    label = random.choice(list(classes), count)
    words = np.c_[random.integers(5000, size=(count, 10)), random.integers(3, size=count) + 3 * label + 5000]
    if len(classes) == 2 == max(classes) + 1:
        label = np.where(random.random(count) < 0.2, 1 - label, label)
    return (
        pd.DataFrame({"text": [" ".join(f"w{k}x" for k in row) for row in words], "label": label})
        .astype(str)
        .assign(label=lambda rows: "c" + rows.label)
    )


def families(numbers, seed=0):
    """Ten alike rows for each of `numbers`, whose label only a model that has met the family can tell."""
    random, family = np.random.default_rng(seed), np.repeat(numbers, 10)
    traits = np.random.default_rng(0).normal(size=(1000, 7))[family]
    rows = pd.DataFrame(traits[:, :6] + random.normal(0, 0.02, (len(family), 6))).add_prefix("x")
    return rows.assign(family=[f"f{k}" for k in family], label=np.where(traits[:, 6] > 0, "up", "down"))


def sales(count, shops, seed):
    random = np.random.default_rng(seed)
    shop, size = random.choice(list(shops), count), random.normal(size=count)
    price = 100 + 30 * np.sin(1.7 * shop) + 10 * size + random.normal(0, 3, count)
    return pd.DataFrame({"shop": [f"s{k}" for k in shop], "size": size, "label": price})


def diary(first, last):
    """Ten rows a day, whose label is the day's weather. Nothing foretells that."""
    day = np.repeat(np.arange(first, last), 10)
    weather = np.where(np.random.default_rng(0).random(1000)[day] < 0.5, "wet", "dry")
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"day": dates, "x": np.random.default_rng(first).random(len(day)), "label": weather})


def score(model, rows):
    return model.score(rows.drop(columns="label"), rows.label)


def told(model):
    return model.info()["score"]


def as_released(model):
    """As a model of format 2 is read, with no filter of its own."""
    fitted = model._fitted
    seen = SeenRows(
        filter=replace(SeenRows().filter, rows=fitted.summary.rows), held_out=fitted.seen.held_out
    )
    return thalweg.Classifier()._adopt(replace(fitted, seen=seen))


@STREAMED
@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("settings", [{}, {"epochs": 3}], ids=["from the start", "from its weights"])
def test_a_grown_file_is_scored_on_its_new_rows_alone(train, stream, released, settings):
    rows, test = reviews(1400, 0), reviews(2000, 1)
    first = train(rows[:1000], stream=stream, validation_fraction=0, epochs=10)
    model = train(rows, from_model=as_released(first) if released else first, stream=stream, **settings)
    truth = score(model, test)
    assert score(first, rows[:1000]) > 0.95
    assert 100 < told(model)["rows"] <= 400
    assert told(model)["value"] == pytest.approx(truth, abs=0.09)
    assert truth > score(train(rows, epochs=10), test) - 0.04
    assert ("starts again" in " ".join(model.info()["notes"])) == (not settings)


def test_with_too_few_new_rows_there_is_no_score(train):
    rows = reviews(1020, 0)
    with pytest.warns(UserWarning, match="too few are new to the earlier model"):
        assert told(train(rows, from_model=train(rows[:1000]))) is None


def test_a_grandparents_rows_are_not_scored_either(train, tmp_path):
    first, second = reviews(500, 0), reviews(500, 1)
    train(second, from_model=train(first)).save(tmp_path / "m")
    assert told(train(first, from_model=tmp_path / "m")) is None


def test_a_loss_far_below_the_held_out_loss_gives_away_rows_that_no_filter_has(train):
    rows = reviews(1500, 0)
    blind = as_released(train(rows, epochs=6))
    blind._keep(replace(blind._fitted, counts=None))
    assert told(train(rows, from_model=blind)) is None
    assert told(train(reviews(1500, 1), from_model=blind))["value"] < 0.85


def test_the_first_releases_model_knows_its_rows(tmp_path):
    golden = shutil.copytree(Path(__file__).parents[1] / "cli/golden/format-1", tmp_path / "golden")
    assert told(thalweg.train(golden / "table.csv", from_model=golden / "table.thalweg")) is None


def test_validation_rows_that_were_trained_on_are_left_out(train, tmp_path):
    rows = reviews(900, 0)
    first = train(rows[:500])
    rows[300:700].to_csv(tmp_path / "held.csv", index=False)
    assert 170 < told(train(rows[700:], from_model=first, validation=tmp_path / "held.csv"))["rows"] <= 200


def test_folds_and_their_promise_rest_on_new_rows(train):
    rows = reviews(1400, 0)
    model = train(rows, from_model=train(rows[:1000]), epochs=2, precision=0.7, folds=3)
    assert model.rule_["rows"] <= 400
    assert np.mean(told(model)["folds"]) < 0.85


@STREAMED
def test_groups_are_inherited_and_a_known_group_is_not_scored(train, stream):
    first = train(
        families(range(100)), groups="family", hidden=32, epochs=30, stream=stream, validation_fraction=0.02
    )
    more = pd.concat([families(range(100), seed=1), families(range(100, 200))])
    model = train(more, from_model=first, epochs=30, stream=stream)
    assert told(model)["held_out"].startswith("whole groups")
    assert told(model)["value"] < 0.7
    assert told(train(families(range(100), seed=1), from_model=first, epochs=1, stream=stream)) is None


@STREAMED
def test_new_rows_of_known_groups_get_a_score_and_a_promise_beside_the_earlier_rows(train, stream):
    old, new = (
        families(range(100), seed).assign(label=lambda rows: np.where(rows.x0 > 0, "up", "down"))
        for seed in (0, 1)
    )
    first = train(old, groups="family", hidden=8, precision=0.7, stream=stream, validation_fraction=0.02)
    with pytest.warns(UserWarning, match=r"groups of 9\d\d new rows.*these rows and the earlier ones\."):
        train(new, from_model=first, stream=stream)
    model = train(pd.concat([old, new]), from_model=first, stream=stream)
    assert told(model)["held_out"].startswith("whole groups")
    assert model.rule_["answered"] > 0.8


def test_late_rows_get_a_score_beside_the_earlier_rows_which_rests_on_unseen_days(train):
    old = diary(0, 100)
    model = train(pd.concat([old, old.assign(x=old.x / 2)]), from_model=train(old, time="day", hidden=8))
    assert told(model)["held_out"].startswith("the latest rows")
    assert told(model)["value"] < 0.8


def test_a_released_model_that_held_out_groups_asks_for_their_column(train):
    first = as_released(train(families(range(30)), groups="family", hidden=8, epochs=1))
    with pytest.raises(InputError, match=r"whole groups.*Name it with group"):
        train(families(range(30, 60)), from_model=first)
    assert told(train(families(range(30, 60)), from_model=first, groups="family", epochs=1))


@pytest.mark.parametrize("column", ["day", "number"])
def test_time_is_inherited_though_the_rows_are_shuffled(train, column):
    old, new = (
        rows.assign(number=rows.day.dt.day_of_year).sample(frac=1, random_state=0)
        for rows in (diary(0, 40), diary(40, 80))
    )
    first = train(old, time=column, hidden=8, epochs=2)
    assert told(train(new, from_model=first, epochs=2))["held_out"].startswith("the latest rows")
    earlier_days = old.assign(x=old.x / 2)
    assert told(train(earlier_days, from_model=first, epochs=2)) is None


@STREAMED
def test_new_categories_are_learned_and_old_ones_are_kept(train, stream):
    model = train(
        sales(800, range(10, 20), 1), from_model=train(sales(800, range(10), 0), hidden=32), stream=stream
    )
    assert score(model, sales(1000, range(10, 20), 2)) > 0.95
    assert score(model, sales(1000, range(10), 3)) > 0.95
    assert model.info()["rows"] == 800


def test_a_rule_still_answers_the_categories_that_two_months_have_lacked(train, tmp_path):
    def dear(count, shops, seed):
        return sales(count, shops, seed).assign(
            label=lambda rows: np.where(rows.label > 100, "dear", "cheap")
        )

    model = train(dear(600, range(10), 0), hidden=16, precision=0.85)
    for month in (1, 2):
        train(dear(500, range(10 * month, 10 * month + 10), month), from_model=model).save(tmp_path / "m")
        model = thalweg.load(tmp_path / "m")
    old = dear(1000, range(10), 3)
    rule = model.evaluate(old, old.label)["rule"]
    assert rule["answered"] > 0.8 and rule["right"] > 0.85
    assert set(model.decide(dear(100, range(50, 60), 4))) == {None}


def deliveries(count, seed):
    random = np.random.default_rng(seed)
    size, town = random.normal(size=count), random.choice(list("abcdef"), count)
    distance = 50 + 10 * size + random.normal(0, 5, count)
    late = np.where(size + (town < "c") + random.logistic(size=count) / 2 > 0, "late", "early")
    return pd.DataFrame({"size": size, "distance": distance, "town": town, "label": late})


PICKS = {
    "narrow": lambda rows: rows[(rows["size"].abs() < 0.3) & (rows.town > "c")][:150],
    "extreme": lambda rows: rows[rows["size"].abs() > 1.7][:150],
    "random": lambda rows: rows[:150],
}


@pytest.mark.parametrize("pick", PICKS)
@pytest.mark.parametrize("grown", [False, True], ids=["from its weights", "from the start"])
def test_drift_and_novelty_refer_to_the_rows_of_every_run(train, tmp_path, pick, grown):
    old, new, everyday = deliveries(2000, 0), PICKS[pick](deliveries(4000, 1)), deliveries(1000, 2)
    train(pd.concat([old, new]) if grown else new, from_model=train(old, hidden=16)).save(tmp_path / "m")
    model = thalweg.load(tmp_path / "m")
    assert model.drift(everyday) == []
    assert model.drift(everyday.assign(distance=everyday.distance + 6))[0]["column"] == "distance"
    assert abs(model.novelty(everyday).mean()) < 0.5
    parted = everyday.assign(distance=100 - everyday.distance)
    assert model.novelty(parted).mean() > model.novelty(everyday).mean() + 0.5
    if grown or pick == "random":
        assert model.drift(parted)[0]["kind"] == "novelty"


def test_each_run_counts_by_its_rows_and_a_new_class_takes_its_place(train):
    old, new = deliveries(600, 0), deliveries(300, 1)
    new = new.assign(town=new.town.replace("a", "z"), distance=new.distance + 20)
    new.loc[new.town == "z", "label"] = "lost"
    model, both = train(new, from_model=train(old, hidden=16)), pd.concat([old, new])
    profile = model._fitted.profile
    assert profile.below[0] == pytest.approx([np.mean(both.distance <= own) for own in profile.edges[0]])
    assert sorted(profile.categories[0]) == pytest.approx(sorted(both.town.value_counts()))
    numbers, novelty = both[["distance", "size"]], model._fitted.novelty
    assert novelty.spreads == pytest.approx(centres_and_spreads(numbers.to_numpy())[1], rel=0.04)
    assert model.drift(both) == []


def test_new_classes_need_rows_of_the_old_ones_which_then_keep_their_accuracy(train):
    old, new, test = reviews(2000, 0, range(20)), reviews(300, 1, range(20, 22)), reviews(1000, 2, range(20))
    first = train(old)
    with pytest.raises(InputError, match=r"too few of 20 classes.*Add some rows of each"):
        train(new, from_model=first)
    model = train(pd.concat([new, old.groupby("label").head(5)]), from_model=first)
    assert score(model, test) > score(first, test) - 0.03
    assert score(model, reviews(200, 3, range(20, 22))) > 0.9


def test_a_random_few_rows_may_lack_classes(train):
    first = train(reviews(1000, 0, range(40)), epochs=1)
    assert all(
        len(train(reviews(40, seed, range(40)), from_model=first).classes_) == 40 for seed in range(1, 6)
    )


def test_the_record_is_of_this_run_whose_held_out_loss_chooses_the_epochs(train):
    first = train(sales(600, range(5), 0), hidden=16)
    model = train(sales(400, range(5), 1), from_model=first)
    losses, recipe = model.history_["validation_loss"], model.recipe_
    assert len(losses) == recipe["epochs"]
    assert recipe["best_epoch"] == np.argmin(losses) + 1 < len(losses)
    assert "first run's" in recipe["reasons"]["learning_rate"]
    assert model._fitted.summary.rate_search is None
    assert model._fitted.surface.path[-1, 0] == len(losses)


def test_the_rate_does_not_dwindle_from_month_to_month(train):
    model, rates = train(sales(200, range(5), 0), hidden=8), []
    for month in range(1, 7):
        model = train(sales(200, range(5), month), from_model=model, epochs=1)
        rates.append(model.recipe_["learning_rate"])
    assert rates[-1] == rates[-2] > rates[0] / 4


def test_a_thorough_model_of_a_given_width_goes_on():
    rows = reviews(150, 0)
    model = thalweg.Classifier(hidden=(8,), effort="thorough", epochs=2, random_state=0).fit(
        rows.text, rows.label
    )
    epochs = len(model.history_["loss"])
    assert len(model.partial_fit(rows.text, rows.label).history_["loss"]) == epochs + 1
    assert may_have_seen(model._fitted, rows.text).all()
