"""Write made-up tickets for docs/retraining.md. From February on, some are about gift cards.

Each file has the tickets' queues, except february.csv. Once `thalweg suggest` has written picks.csv,
another run stands in for the person who labels those tickets, and writes labelled.csv.
"""

import csv
import random
from pathlib import Path

SUBJECTS = {
    "billing": ["the invoice", "my receipt", "a double charge", "the refund", "my payment", "the price"],
    "delivery": ["my parcel", "the courier", "the tracking link", "my address", "the package", "the order"],
    "account": ["my password", "the login page", "my email address", "my profile", "the sign-in code"],
    "gift cards": ["my voucher", "the gift card", "a present for a friend", "the balance left", "the code"],
}
NAMES = ["Ada", "Bo", "Cy", "Di", "Eli", "Flo", "Gus", "Hal", "Ivy", "Jo", "Kit", "Lu", "Max", "Ned"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
REQUESTS = ["I need help with {}", "There is a problem with {}", "Can you check {}", "I asked about {}"]


def tickets(count: int, queues: int, seed: int) -> list[tuple[str, str]]:
    draw, rows = random.Random(seed), []
    for queue in draw.choices(list(SUBJECTS)[:queues], k=count):
        subjects = " and ".join(draw.sample(SUBJECTS[queue], draw.randint(1, 2)))
        request = draw.choice(REQUESTS).format(subjects)
        text = f"{request} since {draw.choice(DAYS)} at {draw.randint(1, 12)}. From {draw.choice(NAMES)}"
        rows.append((text, queue if draw.random() > 0.03 else draw.choice(list(SUBJECTS)[:queues])))
    return rows


def write(name: str, rows: list) -> None:
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    february = tickets(1000, queues=4, seed=2)
    write("january.csv", [("text", "queue"), *tickets(1000, queues=3, seed=1)])
    write("february.csv", [("text",), *((text,) for text, _ in february)])
    write("march.csv", [("text", "queue"), *tickets(600, queues=4, seed=3)])
    write("test.csv", [("text", "queue"), *tickets(500, queues=4, seed=4)])
    if Path("picks.csv").exists():
        with Path("picks.csv").open(newline="", encoding="utf-8") as picks:
            labelled = [february[int(pick["row"]) - 1] for pick in csv.DictReader(picks)]
        write("labelled.csv", [("text", "queue"), *labelled])
