#!/usr/bin/env bash
# Lints the console's JavaScript and checks its types, with tools that it installs into .cache/js. Building needs none of them.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/js"
PATH="$cache/node_modules/.bin:$PATH:$PWD/.cache/node/bin"

install() {
  command -v npm >/dev/null || from_conda "$PWD/.cache/node" nodejs || return 1
  mkdir -p "$cache" && cp scripts/js/package.json "$cache/" && npm install --prefix "$cache" --silent --ignore-scripts --no-audit --no-fund
}

if ! { cmp -s scripts/js/package.json "$cache/package.json" && [ -x "$cache/node_modules/.bin/tsc" ]; } && ! install; then
  echo "Without Node.js and npm's registry, the console is not linted." >&2
  [ "${CI:-}" != true ]
  exit
fi
cp scripts/js/eslint.config.mjs "$cache/"
eslint --config "$cache/eslint.config.mjs" --max-warnings 0 host/admin/console
tsc --noEmit --strict --allowJs --checkJs --target es2024 --module es2022 --lib es2024,dom,dom.iterable host/admin/console/*.{js,ts}
