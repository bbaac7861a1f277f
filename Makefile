PYTHON ?= python3.11
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --compile-bytecode
# A file's tests stay on one worker, which makes their fixtures once. tests/conftest.py puts the slow files first.
# There is a worker more than CI has cores, since many tests wait for other processes.
TEST_WORKERS ?= 3
PYTEST := $(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder --durations 20
# A build forks, which takes several times as long once its process holds TensorFlow or Beam. These tests load them.
WITH_LARGE_LIBRARIES := $(addprefix tests/,compat dataflow labelled loading media peers records runners training vertex \
	cli/test_build.py cli/test_inspect.py cli/test_train.py containers/test_new_container.py pipeline/test_shuffle.py \
	recipes/test_conformance.py recipes/test_tokens.py)
UI_PORT ?= 8080
FUZZ_SECONDS ?= 60
COMPOSE ?= $(shell docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)

.PHONY: setup demo demo-corpus ui up down test test-system test-long lint docs bench fuzz constraints

setup: .venv/.installed

# uv, since pip needs many minutes for Airflow, Beam and TensorFlow together.
.venv/.installed: constraints.txt pyproject.toml setup.py pretrain_ops/distribution.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(INSTALL) --quiet --constraint constraints.txt --editable ".[all]" --group dev
	$(BIN)/python -m compileall -q pretrain_ops
	touch $@

# PyTorch comes through pip, whose settings can point to a CPU-only build.
.venv/.reference-installed: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt torch==2.13.0
	$(INSTALL) --quiet --constraint constraints.txt --group reference --group compose --group browser
	touch $@

demo-corpus: setup
	$(BIN)/python demo/write_corpus.py out/demo-corpus

# An Airflow of the demo's own, whatever Airflow this shell is set up for.
demo ui: export AIRFLOW_HOME = $(CURDIR)/out/airflow
demo ui: export AIRFLOW_CONFIG = $(CURDIR)/out/airflow/airflow.cfg
demo ui: export AIRFLOW__DATABASE__SQL_ALCHEMY_CONN = sqlite:///$(CURDIR)/out/airflow/airflow.db
demo ui: export AIRFLOW__CORE__DAGS_FOLDER = $(CURDIR)/dags
demo ui: export AIRFLOW__CORE__PLUGINS_FOLDER = $(CURDIR)/plugins
demo ui: export AIRFLOW__CORE__LOAD_EXAMPLES = False
demo ui: export PRETRAIN_OPS_SPECS = $(CURDIR)/dags/specs
demo: demo-corpus
	AIRFLOW__LOGGING__LOGGING_LEVEL=WARNING $(BIN)/airflow db migrate
	$(BIN)/airflow dags test pretrain_demo
	@$(BIN)/python demo/show_results.py dags/specs/demo.yaml

ui: demo-corpus
	@exec $(BIN)/python demo/serve.py $(UI_PORT)

# Docker would make a missing out/ as root.
up:
	mkdir -p out
	python3 docker/write_env.py .env
	UI_PORT=$(UI_PORT) $(COMPOSE) up --build --detach --wait
	@echo "Airflow is at http://127.0.0.1:$(UI_PORT). The user is admin, with the ADMIN_PASSWORD in .env."

down:
	$(COMPOSE) --profile gpu down

# Idle threads would spin, on cores that the other workers need.
test test-system test-long: export OPENBLAS_NUM_THREADS = 1
test test-system test-long: export OMP_NUM_THREADS = 1

test: setup
	$(PYTEST) -m "not system and not long" $(WITH_LARGE_LIBRARIES:%=--ignore=%)
	$(PYTEST) -m "not system and not long" $(WITH_LARGE_LIBRARIES)

test-system: .venv/.reference-installed
	$(PYTEST) -m "system and not long"

test-long: .venv/.reference-installed
	$(PYTEST) -m long

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m docs.write_reference

BENCHMARKS := startup xlnet bert tapas packed tokens media floor scale dag corpus curation dedup crawl \
	rebuilds readers loader tracing
bench:
	$(MAKE) --keep-going $(BENCHMARKS:%=bench-%)

bench-%: setup
	$(BIN)/python -m benchmarks.$* $(BENCH_FLAGS)

bench-gpu_training bench-published_bert bench-published_objectives bench-loader: .venv/.reference-installed

FUZZ_TARGETS := sphere transcripts tables-text tables-json tables-binary rows archives wikitext wiki html warc \
	words clusters filters pii blocklist language fasttext byte-bpe unigram sentencepiece \
	bert xlnet packed noised tapas labelled \
	integers validate checks inspect arrayrecord arrayrecord-sealed megatron offsets dealing index
fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzz-%: setup
	$(INSTALL) --quiet --constraint constraints.txt --group fuzz
	$(BIN)/python -m fuzz $* out/fuzz -max_total_time=$(FUZZ_SECONDS)

# Pins what is new in the requirements, and keeps the other pins. UV_FLAGS=--upgrade renews them all.
constraints:
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python $(BIN)/python setup.py --extra all \
		--group dev --group reference --group compose --group browser --group fuzz \
		--output-file constraints.txt $(UV_FLAGS)
