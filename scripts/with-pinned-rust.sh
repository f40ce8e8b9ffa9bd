#!/usr/bin/env bash
# Runs a command under the release of Rust whose Clippy and rustfmt the code is held to: with-pinned-rust.sh COMMAND...
# A rust-toolchain.toml would force that release on everyone who only builds.
set -euo pipefail
version=1.95.0

is_pinned() { [[ $("$@" --version 2>/dev/null) == "rustc $version "* ]]; }
install_pinned() { rustup toolchain install "$version" --profile minimal --component clippy,rustfmt --no-self-update; }

if is_pinned rustc; then
    exec "$@"
elif is_pinned rustup run "$version" rustc || install_pinned; then
    exec rustup run "$version" "$@"
fi
echo "Rust $version could not be installed. The linters of $(rustc --version) may disagree with it." >&2
exec "$@"
