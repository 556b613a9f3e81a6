#!/usr/bin/env bash
# Lints the Rust SDK, its probe, the scaffold and the example, natively and for WebAssembly.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/rust.sh
export PATH="$PWD/.cache/rust/bin:$PATH" CARGO_TARGET_DIR="$PWD/.cache/rust-target"

if ! cargo clippy --version >/dev/null 2>&1 || ! cargo fmt --version >/dev/null 2>&1; then
  echo "Without clippy and rustfmt, Rust is not linted. Run rustup component add clippy rustfmt." >&2
  [ "${CI:-}" != true ]
  exit
fi
wasm=$(find "$(rustc --print sysroot)/lib/rustlib" -maxdepth 1 -name 'wasm32-*' | sort | head -n 1)

# The scaffold builds only beside its SDK.
scaffold=.cache/rust-scaffold
rm -rf "$scaffold"
cp -pR host/kit/scaffolds/rust "$scaffold"
ln -s "$PWD/sdk/rust" "$scaffold/sinkhost-sdk"

for crate in sdk/rust sdk/rust/probe examples/nats "$scaffold"; do
  cargo fmt --manifest-path "$crate/Cargo.toml" --check
  cargo clippy --manifest-path "$crate/Cargo.toml" --quiet --offline --all-targets -- --deny warnings
done
# Only the SDK has code for one target.
cargo clippy --manifest-path sdk/rust/Cargo.toml --quiet --offline ${wasm:+--target "${wasm##*/}"} -- --deny warnings
RUSTDOCFLAGS="--deny warnings" cargo doc --manifest-path sdk/rust/Cargo.toml --quiet --offline
