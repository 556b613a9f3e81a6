#!/usr/bin/env bash
# Lints the shell scripts, after installing shellcheck into .cache/ if there is none.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH="$PATH:$PWD/.cache/shellcheck/bin:$PWD/.cache/shellcheck/usr/bin"
source scripts/install.sh

command -v shellcheck >/dev/null || unpack_debian "$PWD/.cache/shellcheck" shellcheck || from_conda "$PWD/.cache/shellcheck" shellcheck || true
if ! command -v shellcheck >/dev/null; then
  echo "shellcheck could not be installed, so the shell scripts are not linted. Install the package shellcheck." >&2
  [ "${CI:-}" != true ]
  exit
fi
shellcheck scripts/*.sh .ci/run
