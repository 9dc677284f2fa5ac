"""What the report and the explorer share: each is one HTML file, with its styles and scripts inside it."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from thalweg._atomic import replacing
from thalweg._explain.naming import figure


def write_page(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    """Templates, and the files that they take in with `source`, are named from this folder."""
    loader = PackageLoader("thalweg._explain", "")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": figure, "count": "{:,}".format}
    environment.globals["source"] = lambda name: loader.get_source(environment, name)[0]
    page = environment.get_template(template).render(values)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")
