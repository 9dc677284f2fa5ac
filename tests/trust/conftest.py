import numpy as np
import pandas as pd
import pytest


def make_customers(rows, seed):
    """Who leaves depends on the charges and the contract, with some luck."""
    random = np.random.default_rng(seed)
    months = random.integers(1, 72, rows)
    X = pd.DataFrame(
        {
            "charges": random.normal(70, 20, rows).round(2),
            "months": months,
            "paid": (months * random.normal(70, 5, rows)).round(2),
            "contract": random.choice(["monthly", "yearly", "two years"], rows, p=[0.55, 0.25, 0.2]),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(700, size=rows), "D"),
        }
    )
    logit = (X.charges - 70) / 8 + 3 * (X.contract == "monthly") - 2.5
    return X, np.where(random.random(rows) < 1 / (1 + np.exp(-logit)), "Yes", "No")


SUBJECTS = {
    "card": "card pin chip contactless blocked stolen expired replacement wallet",
    "transfer": "transfer recipient wire pending sent account beneficiary abroad delayed",
    "fee": "fee charge extra statement cost commission monthly refund billed",
    "cash": "cash machine withdrawal notes dispensed swallowed limit counter branch",
}


def make_tickets(rows, seed):
    """Each has a few words of its subject, one of any, and filler."""
    random, labels = np.random.default_rng(seed), list(SUBJECTS)
    everything, filler = (
        " ".join(SUBJECTS.values()).split(),
        ["my", "the", "why", "is", "please", "help", "with", "today"],
    )
    y = random.choice(labels, rows)
    parts = (
        [
            *random.choice(SUBJECTS[label].split(), random.integers(1, 4)),
            random.choice(everything),
            *random.choice(filler, 4),
        ]
        for label in y
    )
    return [" ".join(random.permutation(words)) for words in parts], y


@pytest.fixture(scope="session")
def customers():
    return make_customers


@pytest.fixture(scope="session")
def tickets():
    return make_tickets
