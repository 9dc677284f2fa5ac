"""Write made-up support tickets for the docs.

tickets.csv has their queues. pile.csv has the same texts without them, and inbox.csv has a few new ones.
"""

import csv
import random
from pathlib import Path

SUBJECTS = {
    "billing": ["the invoice", "my receipt", "a double charge", "the refund", "my payment", "the price"],
    "delivery": ["my parcel", "the courier", "the tracking link", "my address", "the package", "the order"],
    "account": ["my password", "the login page", "my email address", "my profile", "the sign-in code"],
    "returns": [
        "the return label",
        "an exchange",
        "the wrong size",
        "a damaged item",
        "the refund",
        "the order",
    ],
}
OPENINGS = ["", "Hello, ", "Hi there, ", "Good morning. ", "Urgent: ", "Sorry to bother you, but "]
REQUESTS = ["I need help with {}", "there is a problem with {}", "can you check {}", "what happened to {}"]
ENDINGS = ["", ".", "?", ", please.", ". Thanks!", " as soon as you can.", " since last week."]
INBOX = [
    "Hello, the courier never came with my parcel.",
    "I need help with my password, please.",
    "what happened to the refund?",
    "Do you have any jobs for a welder in Leeds?",
]


def ticket(draw: random.Random) -> tuple[str, str]:
    queue = draw.choice(list(SUBJECTS))
    subjects = " and ".join(draw.sample(SUBJECTS[queue], draw.randint(1, 2)))
    return draw.choice(OPENINGS) + draw.choice(REQUESTS).format(subjects) + draw.choice(ENDINGS), queue


def write(name: str, rows: list) -> None:
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    draw = random.Random(0)
    tickets = [("text", "queue"), *(ticket(draw) for _ in range(3000))]
    write("tickets.csv", tickets)
    write("pile.csv", [row[:1] for row in tickets])
    write("inbox.csv", [("text",), *((text,) for text in INBOX)])
