# Every target installs what it needs into .venv. Only Python 3.11 or later is required.
PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo

.PHONY: demo test lint docs clean

demo: .venv/has-demo
	@$(BIN)/python examples/imdb_reviews.py $(DEMO)
	$(BIN)/thalweg train $(DEMO)/reviews.csv --target label -o $(DEMO)/reviews.thalweg --report $(DEMO)/report.html
	@echo
	$(BIN)/thalweg predict $(DEMO)/reviews.thalweg examples/new_reviews.txt --keep text
	@echo
	@echo "To see what the model learned and how the descent went, open $(DEMO)/report.html"

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses auto

lint: .venv/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: .venv/has-docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/site
	@echo "Open build/site/index.html"

clean:
	rm -rf .venv build dist docs/gallery

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Thalweg needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

# .venv/has-NAME marks the extra NAME as installed.
.venv/has-%: pyproject.toml | $(BIN)/pip
	@echo "Installing Thalweg and its $* extra into .venv, which takes a minute or two."
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
