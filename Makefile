# Needs only Python 3.11+ and make. If uv is missing, it is installed into .uv/.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.uv/bin/uv)
RUN := $(UV) run --locked

.PHONY: run lab site test test-notebooks test-browsers test-gpu lint

run: $(UV)  # the REPL
	@$(RUN) --no-dev tensorlab

lab: $(UV)  # JupyterLab
	@$(RUN) --no-dev --extra lab tensorlab lab

site: $(UV)  # the playground, the course and the manual, in site/. It needs Node.js.
	$(RUN) --extra lab python -m sphinx -W -q -A site=../ -d build/doctrees docs site/manual
	$(RUN) --extra lab tensorlab export --live site

test: $(UV)
	$(RUN) --extra lab pytest -n auto --dist worksteal -m "not notebooks"

test-notebooks: $(UV)  # every lesson from its first cell to its last, and the exported sites
	$(RUN) --extra lab pytest -n auto --dist worksteal -m notebooks tests/course

test-browsers: test-in-firefox test-in-webkit  # .ci/browser installs them

test-in-%: $(UV)  # the saved pages, the lab and the playground
	$(RUN) --extra lab pytest -n 2 --dist loadfile --browser $* -m "not one_browser" \
		tests/workbench/test_saved_page.py tests/workbench/test_program_page.py \
		tests/workbench/test_jupyterlab.py tests/course/test_live_site.py

test-gpu:  # uses the packages that $(PYTHON) already has, and no network
	$(PYTHON) -m pytest tests/backends --gpu

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) --extra lab mypy
	$(RUN) lint-imports

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet uv
