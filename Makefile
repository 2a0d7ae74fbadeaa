# Each target makes the environment that it needs. It takes only make and Python 3.11 or later.
#
#   make demo     find a real recovery bug, and see its fix pass; needs no Docker
#   make test     all tests; those that need a missing Docker or Chromium are skipped and listed
#   make fast     the tests that take no time and need neither
#   make lowest   the fast tests on Python 3.11, with each dependency at its lower bound
#   make lint     ruff, mypy --strict and import-linter
#   make bench    every benchmark, side by side with the peer; needs Python 3.12
#
# ARGS goes to the demo, to pytest or to benchmarks/run.py: make test ARGS="-k replay"

PYTHON ?= python3
VENV ?= .venv
WORKERS ?= auto
PEER = ordeal==0.3.43
EXTRAS = .[test,lint]

# $(call environment,PYTHON,PIP_ARGUMENTS) fills the folder of the stamp file being made.
define environment
	@$(1) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
	$(1) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(2)
	@touch $@
endef

# Tests and benchmarks start many processes, which must not each compile the source anew.
COMPILE = -m compileall -q ordeal cli
PYTEST = $(VENV)/bin/python -m pytest --numprocesses $(WORKERS) --dist worksteal --no-fold-skipped

.PHONY: demo test fast lowest lint bench environment clean

demo: .venv-demo/.ready
	.venv-demo/bin/python -m ordeal demo $(ARGS)

test: $(VENV)/.ready
	@$(VENV)/bin/python $(COMPILE)
	$(PYTEST) $(ARGS)

fast: $(VENV)/.ready
	@$(VENV)/bin/python $(COMPILE)
	$(PYTEST) -m "not (slow or docker or browser)" $(ARGS)

lowest:
	@$(MAKE) --no-print-directory fast VENV=.venv-lowest

lint: $(VENV)/.ready
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: .venv-bench/.ready .venv-peer/.ready
	@.venv-bench/bin/python $(COMPILE)
	.venv-bench/bin/python benchmarks/run.py --peer .venv-peer/bin/python $(ARGS)

environment: $(VENV)/.ready

clean:
	rm -rf .venv .venv-* .cache dist

ifeq ($(VENV),.venv-lowest)
$(VENV)/.ready: pyproject.toml
	@mkdir -p $(@D) && $(PYTHON) .ci/lowest >$(@D)/bounds.txt
	$(call environment,"$$(sh .ci/python 3.11)",--constraint $(@D)/bounds.txt --editable '.[test]')
else
$(VENV)/.ready: pyproject.toml
	$(call environment,$(PYTHON),--editable '$(EXTRAS)')
endif

.venv-demo/.ready: pyproject.toml
	$(call environment,$(PYTHON),--editable .)

# Both sides get the same interpreter, and the peer runs only on 3.12.
.venv-bench/.ready: pyproject.toml
	$(call environment,"$$(sh .ci/python 3.12)",--editable '.[dask]' pytest)

.venv-peer/.ready: .venv-bench/.ready
	$(call environment,.venv-bench/bin/python,$(PEER))
