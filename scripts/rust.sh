#!/usr/bin/env bash
# Makes .cache/rust/bin hold conda-forge's Rust, unless the machine's own can build WebAssembly.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/rust"
version=1.96.0

has_wasm() {
  local target libraries
  for target in wasm32-unknown-unknown wasm32-wasip1 wasm32-wasi; do
    libraries=$(rustc --print target-libdir --target "$target" 2>/dev/null) || continue
    compgen -G "$libraries/libstd-*.rlib" >/dev/null && command -v cargo >/dev/null && return
  done
  return 1
}

install() {
  rm -rf "$cache"
  from_conda "$cache" "rust=$version" "rust-std-wasm32-unknown-unknown=$version" && touch "$cache/version-$version" && return
  rm -rf "$cache"
  return 1
}

[ -e "$cache/version-$version" ] || { [ ! -e "$cache" ] && has_wasm; } || install >&2 ||
  give_up "Rust for WebAssembly" "Run rustup target add wasm32-unknown-unknown, or install micromamba."
