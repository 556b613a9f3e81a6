#!/usr/bin/env bash
# Lints the shell scripts, after installing shellcheck into .cache/ if there is none.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH="$PATH:$PWD/.cache/shellcheck/bin:$PWD/.cache/shellcheck/usr/bin"

unpack_debian() {
  mkdir -p .cache/shellcheck && cd .cache/shellcheck || return 1
  [ "$(id -u)" != 0 ] || apt-get update -qq
  apt-get download -qq shellcheck && dpkg-deb -x ./shellcheck*.deb .
}

command -v shellcheck >/dev/null || (unpack_debian) || micromamba create -q -y -p "$PWD/.cache/shellcheck" -c conda-forge shellcheck || true
if ! command -v shellcheck >/dev/null; then
  echo "shellcheck could not be installed, so the shell scripts are not linted. Install the package shellcheck." >&2
  [ "${CI:-}" != true ]
  exit
fi
shellcheck scripts/*.sh .ci/run
