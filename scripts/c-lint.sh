#!/usr/bin/env bash
# Lints the C SDK, its tests, the scaffold and the example: for WebAssembly with clang-tidy, and natively with cc.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/c.sh
PATH="$PWD/.cache/c/bin:$PATH"
if ! command -v clang-tidy >/dev/null; then
  echo "Without clang-tidy, the C sources are not linted." >&2
  [ "${CI:-}" != true ]
  exit
fi

flags=(-Isdk/c -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
mapfile -t sources < <(find sdk/c host/kit/scaffolds/c examples -name '*.c')
cc -std=gnu11 -fsyntax-only "${flags[@]}" "${sources[@]}"
# The header must need nothing beyond C11.
echo '#include "sinkhost.h"' | cc -std=c11 -DSINKHOST_IMPLEMENTATION -O2 "${flags[@]}" -x c -c - -o /dev/null

# The analyzer starts only from functions of the file that it is given, so the header gets a run of its own.
# By default it would spend most of a minute on paths through the JSON parser. The count of the warnings
# that are hidden in system headers is noise.
status=0
tidy() {
  clang-tidy --quiet --config-file=sdk/c/.clang-tidy "$1" -- -std=gnu11 "${flags[@]}" "${@:2}" \
    -Xclang -analyzer-config -Xclang max-nodes=5000 2>&1 | sed '/^[0-9]* warnings* generated\.$/d' || status=1
}
tidy sdk/c/sinkhost.h --target=wasm32-wasi -xc -DSINKHOST_IMPLEMENTATION -Wno-unused-function
for source in "${sources[@]}"; do
  case $source in
  *_test.c | */native/*) tidy "$source" ;;
  *) tidy "$source" --target=wasm32-wasi ;;
  esac
done
exit "$status"
