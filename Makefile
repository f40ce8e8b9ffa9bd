PREFIX ?= /usr/local
VENV := build/venv/bin
WEB := web
BUNDLE := npm run --silent --prefix $(WEB) bundle --
TEST_MODULE := PYTHONPATH=tests $(VENV)/python -m
PYTHON ?= python3
GLIBC ?= 2.17
FUZZ_SECONDS ?= 300
FUZZ_CASES ?= 5000
COVERAGE := -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
# Unit tests and Clippy take the dependencies of the release build, so that those are built once. Our own crates are built as for debugging.
OWN_CRATES := $(shell sed -n 's/^name = "\(perf.*\)"/\1/p' Cargo.lock)
FOR_DEBUGGING := opt-level=0 debug-assertions=true overflow-checks=true codegen-units=16
CHECKED := --release --locked \
	$(foreach crate,$(OWN_CRATES),$(addprefix --config profile.release.package.$(crate).,$(FOR_DEBUGGING)))

.PHONY: build package wheel wheel-check demo install generated python-layouts
.PHONY: check lint lint-python lint-web lint-rust unit-tests
.PHONY: test parallel-tests timing-tests idle-check conformance firefox-tests zoo field gpu-check bench fuzz
.PHONY: setup-demo setup-test setup-conformance setup-zoo setup-field setup-bench setup-wheel
.NOTPARALLEL:

build:
	cargo build --release --locked

# The tests use the Python package as pip installs it.
package: setup-test build
	PATH="$(CURDIR)/$(VENV):$$PATH" pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps .

# The release wheel, in build/wheels. It is linked through zig, for this version of glibc and later ones.
wheel:
	$(PYTHON) -m pip wheel --no-deps --config-settings glibc=$(GLIBC) --wheel-dir build/wheels .

# Installs that wheel and the checkout in fresh environments, and runs PyTorch and Spark.
wheel-check: setup-wheel package wheel
	$(VENV)/pytest --conformance -m wheel

demo: setup-demo build
	@scripts/demo.sh

# Format, lint, types, unit tests and the dependencies between crates. It starts no MPI job.
check: lint unit-tests
	$(VENV)/pytest -q tests/repository/test_architecture.py

lint: setup-test lint-python lint-web
	@scripts/with-pinned-rust.sh $(MAKE) --no-print-directory lint-rust

# tests/requirements.txt pins these tools.
lint-python:
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy

# web/package.json pins these tools.
lint-web:
	npm run --silent --prefix $(WEB) check
	$(BUNDLE) '$(CURDIR)/build/bundle'
	diff -rq build/bundle $(WEB)/dist || { echo 'The page bundle is stale: run `make generated`.'; exit 1; }

# `cargo fmt` misses the rules, since a macro declares their modules.
lint-rust:
	cargo fmt --all --check
	rustfmt --edition 2024 --check crates/diagnosis/src/rules/*.rs fuzz/src/bin/*.rs tests/mpi/rust_job/src/main.rs
	@cargo clippy $(CHECKED) --all-targets -- -D warnings
	cargo clippy --release --locked -p perfmpi-python -- -D warnings
	for apart in fuzz tests/mpi/rust_job; do \
		cargo clippy --locked --manifest-path $$apart/Cargo.toml --target-dir target -- \
			-D warnings -D clippy::undocumented_unsafe_blocks || exit; done

unit-tests:
	@cargo test $(CHECKED)

# Installing mostly waits, so it runs beside the build where there is a compiler already.
test:
	@if command -v cc >/dev/null; then scripts/setup.sh test & setup=$$!; $(MAKE) build; wait $$setup; fi
	$(MAKE) package
	echo parallel-tests idle-check | xargs -n 1 -P 2 $(MAKE) --no-print-directory
	$(MAKE) timing-tests

# One worker takes a whole file, so that its fixtures are made once.
parallel-tests:
	$(VENV)/pytest -m 'not timing' -n 3 --dist loadfile

# Nothing may run beside these.
timing-tests:
	$(VENV)/pytest -m timing

# `make check`, on the cores that the parallel tests leave idle.
idle-check:
	@chrt --idle 0 $(MAKE) check >build/check.log 2>&1; status=$$?; cat build/check.log; exit $$status

# The tests of the support table under every MPI, and the long checks. It rewrites that table.
conformance: setup-conformance package firefox-tests
	$(VENV)/pytest --conformance -m '(supports or long) and not timing' -n 2 --dist loadfile --junitxml build/parallel.xml
	$(VENV)/pytest --conformance -m '(supports or long) and timing' --junitxml build/timing.xml
	$(TEST_MODULE) support.support_table build/parallel.xml build/timing.xml

firefox-tests:
	PERFMPI_BROWSER=firefox $(VENV)/pytest $(addprefix tests/report/test_,page.py page_answers.py following.py serve.py)

# Records programs with planted faults, and scores the findings. CASES takes parts of their names. It needs a quiet machine.
zoo: setup-zoo build
	@$(TEST_MODULE) zoo $(CASES)

# The same for other people's programs, each healthy and with a fault put in from outside.
field: setup-field build
	@$(TEST_MODULE) field $(CASES)

# Checks the samples, the findings and the overhead on a real GPU. PYTHON must have PyTorch. It builds only if nothing is built.
gpu-check:
	@test -e target/release/libperfmpi.so || $(MAKE) build
	PYTHONPATH=scripts$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON) -m gpu_check $(PARTS) $(addprefix --gpu ,$(GPU)) $(addprefix --pdf ,$(PDF))

# PARTS chooses among the benchmarks, and PEERS adds profilers: NAME=LIBRARY for each. See docs/performance.md.
bench: setup-bench package
	@$(VENV)/python -m benches $(PARTS) $(addprefix --peer ,$(PEERS)) $(addprefix --rounds ,$(ROUNDS))

fuzz: setup-test build
	$(TEST_MODULE) support.frames build/corpus/recording
	$(TEST_MODULE) support.paraver build/corpus/paraver
	for parser in recording paraver; do \
		RUSTFLAGS="$(COVERAGE)" cargo run --release --locked --features link --manifest-path fuzz/Cargo.toml --bin $$parser \
			--target-dir build/fuzz --target "$$(rustc --print host-tuple)" -- \
			-max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build/ build/corpus/$$parser || exit; done
	PERFMPI_FUZZ_CASES=$(FUZZ_CASES) $(VENV)/pytest tests/merge/test_fuzzed_recordings.py tests/interchange/test_paraver_import.py

# The page's bundle is committed so that `cargo build` needs no Node.
generated: setup-test
	cargo run --quiet --locked -p perfmpi-mpi --example function_table coverage > docs/coverage.md
	@UPDATE_DOCS=1 cargo test $(CHECKED) _fresh
	$(BUNDLE) dist

# Renews the table of CPython's structures from the headers of these versions, which it gets from conda-forge.
PYTHONS := $(addprefix python-3.,9 10 11 12 13 13t 14 14t 15)
python-layouts: setup-test
	scripts/get.sh $(PYTHONS)
	scripts/python-layouts.sh $(PYTHONS:%=build/mpi/%/bin/python) > build/layouts.rs
	mv build/layouts.rs crates/stacks/src/python/layouts.rs

# Builds only if there is nothing to install, since root often has no cargo.
install:
	@test -e target/release/libperfmpi.so || $(MAKE) build
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(addprefix target/release/,perfmpi perfmerge perfreport)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib" target/release/libperfmpi.so
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" include/perfmpi.h
	install -D -t "$(DESTDIR)$(PREFIX)/share/perfmpi" site/*.sh
	for file in $$(find share -type f); do install -D -m 644 $$file "$(DESTDIR)$(PREFIX)/$$file" || exit; done
	@test -n "$(DESTDIR)" || test "$$(id -u)" != 0 || ldconfig

setup-demo setup-test setup-conformance setup-zoo setup-field setup-bench setup-wheel: setup-%:
	@scripts/setup.sh $*
