PREFIX ?= /usr/local
VENV := build/venv/bin
WEB := tools/report/web
BUNDLE := npm run --silent --prefix $(WEB) bundle

.PHONY: build demo test lint install generated setup-demo setup-test
.NOTPARALLEL:

build:
	cargo build --release --locked

demo: setup-demo build
	@scripts/demo.sh

test: setup-test lint build
	cargo test --workspace --locked
	$(VENV)/pytest

lint: setup-test
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy
	npm run --silent --prefix $(WEB) check
	$(BUNDLE) | cmp - $(WEB)/dist/page.js || { echo 'The page bundle is stale: run `make generated`.'; exit 1; }

# The page's bundle is committed so that `cargo build` needs no Node.
generated: setup-test
	$(BUNDLE) > $(WEB)/dist/page.js
	UPDATE_DOCS=1 cargo test --workspace the_table_reference_is_fresh

# Builds only if there is nothing to install, since root often has no cargo.
install:
	@test -e target/release/libperfmpi.so || $(MAKE) build
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(addprefix target/release/,perfmpi perfmerge perfreport)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib" target/release/libperfmpi.so
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" include/perfmpi.h
	@test -n "$(DESTDIR)" || test "$$(id -u)" != 0 || ldconfig

setup-demo setup-test: setup-%:
	@scripts/setup.sh $*
