"""Settings for the site that `make docs` builds from these pages, the docstrings and examples/gallery."""

import re
from pathlib import Path

import thalweg
from thalweg._cli import main

DOCS = Path(__file__).parent

project, release, copyright = "Thalweg", thalweg.__version__, "The Thalweg developers"
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
html_theme, html_title = "furo", f"Thalweg {release}"
exclude_patterns = ["gallery/*.ipynb"]
suppress_warnings = ["config.cache", "misc.highlighting_failure"]
default_role = "literal"

myst_heading_anchors, myst_enable_extensions = 4, ["dollarmath"]
myst_dmath_allow_space = myst_dmath_allow_digits = False  # so that prices stay text
nb_execution_raise_on_error, nb_execution_timeout = True, 300

autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
autosummary_generate = False
napoleon_google_docstring, napoleon_use_ivar = False, True

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "filename_pattern": ".",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "show_signature": False,
}

# Pages that live at the repository's root, by their names on the site.
ROOT_PAGES = {"index": "README.md", "changelog": "CHANGELOG.md", "contributing": "CONTRIBUTING.md"}


def read_page(app, name, source):
    """Put a root page's text before its stub, and give every link the path that it has on the site."""
    if name in ROOT_PAGES:
        text = (DOCS.parent / ROOT_PAGES[name]).read_text("utf-8")
        text = re.sub(r"\]\((?!\w+:|#)", "](../", text).replace("](../docs/", "](")
        source[0] = f"{text}\n{source[0]}"
    for stub, file in ROOT_PAGES.items():
        source[0] = source[0].replace(f"](../{file}", f"]({stub}.md")
    if name == "api":
        names = sorted(thalweg.__all__, key=str.casefold)
        kinds = ("function" if name[0].islower() else "class" for name in names)
        listing = "".join(f"   {name}\n" for name in names)
        entries = "".join(f".. auto{kind}:: {name}\n\n" for kind, name in zip(kinds, names, strict=True))
        source[0] += f"\n.. autosummary::\n   :nosignatures:\n\n{listing}\n{entries}"


def is_scikit_learns(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn adds and documents itself."""
    return (getattr(member, "__module__", None) or "").startswith("sklearn") or None


def add_explorer(app, error):
    if not error:
        main(["explore", "-o", str(Path(app.outdir, "explore.html"))])


def setup(app):
    app.connect("source-read", read_page)
    app.connect("autodoc-skip-member", is_scikit_learns)
    app.connect("build-finished", add_explorer)
