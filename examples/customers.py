"""Write made-up customers for docs/churn.md: last_year.csv, this_month.csv, and next_month.csv in cents."""

import csv
import math
import random
from pathlib import Path

COLUMNS = ["customer", "contract", "months", "charges", "calls", "left"]


def customer(number: int, draw: random.Random, unit: int) -> list:
    contract = draw.choices(["monthly", "yearly", "two years"], [11, 5, 4])[0]
    months, charges, calls = (
        draw.randint(1, 72),
        draw.uniform(20, 120),
        draw.choices(range(6), range(6, 0, -1))[0],
    )
    odds = math.exp(2.2 * (contract == "monthly") - months / 20 + charges / 40 + calls / 2 - 3.8)
    left = "Yes" if draw.random() < odds / (1 + odds) else "No"
    return [f"C{number:05}", contract, months, round(charges * unit, 2), calls, left]


def write(name: str, numbers: range, columns: int, unit: int = 1) -> None:
    draw = random.Random(name)
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS[:columns], *(customer(n, draw, unit)[:columns] for n in numbers)])


if __name__ == "__main__":
    write("last_year.csv", range(4000), 6)
    write("this_month.csv", range(4000, 5000), 5)
    write("next_month.csv", range(5000, 6000), 5, unit=100)
