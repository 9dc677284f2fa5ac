"""Reading what a page shows."""

import html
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


def words_of(path):
    """A report's text, without its markup."""
    body = path.read_text("utf-8").partition("<body>")[2].partition("<script>")[0]
    return html.unescape(" ".join(re.sub("<[^>]*>", " ", body.replace("<wbr>", "")).split()))
