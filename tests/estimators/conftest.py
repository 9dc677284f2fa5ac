import numpy as np
import pandas as pd
import pytest


def reviews(rows, seed=0, kinds=("dull", "fine")):
    """Texts of filler words with two cues each, of which about one in eight points the wrong way."""
    random = np.random.default_rng(seed)
    labels = random.choice(kinds, rows)
    texts = []
    for label in labels:
        cues = [random.choice(kinds) if random.random() < 0.12 else label for _ in range(2)]
        words = [f"{cue}{random.integers(8)}" for cue in cues] + [
            f"w{n}" for n in random.integers(300, size=6)
        ]
        texts.append(" ".join(random.permutation(words)))
    return texts, labels


def customers(rows, seed=0):
    """A table whose amount depends on a bend in a number, a category, a weekday and a word."""
    random = np.random.default_rng(seed)
    age, plan = random.uniform(18, 80, rows), random.choice(["basic", "plus", "max"], rows)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(365, size=rows), "D")
    notes, mood = reviews(rows, seed)
    amount = abs(age - 50) / 9 + 2 * (plan == "max") + 2 * (day.day_of_week > 4) + 2 * (mood == "fine")
    age[random.random(rows) < 0.03] = np.nan
    return pd.DataFrame({"age": age, "plan": plan, "day": day, "notes": notes}), np.asarray(amount)


@pytest.fixture(name="reviews", scope="session")
def reviews_fixture():
    return reviews


@pytest.fixture(name="customers", scope="session")
def customers_fixture():
    return customers
