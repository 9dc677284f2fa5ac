"""Reading what a page in a browser shows."""

import re


def shown(page, root):
    """Every number that the explorer shows under `root`, unrounded, and every text."""
    return page.eval_on_selector_all(
        f"{root} [data-show]",
        """nodes => Object.fromEntries(nodes.map(({dataset: {show, value}}) =>
            [show, value === "" || isNaN(value) ? value : Number(value)]))""",
    )


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", text.replace("−", "-"))]
