#!/usr/bin/env bash
# Prints the folder of the Postgres server programs. If there are none, it first installs them into
# .cache/, with micromamba or from Debian's packages. If that fails too, it says how to get them and
# prints nothing, and under CI=true it fails.
set -euo pipefail
cache="$(cd "$(dirname "$0")/.." && pwd)/.cache/postgres"

find_programs() {
  local on_path dir
  on_path=$(command -v initdb || true)
  for dir in "${SINKHOST_PG_BIN:-}" "${on_path%/*}" /usr/lib/postgresql/*/bin "$cache/bin" "$cache"/usr/lib/postgresql/*/bin; do
    if [ -n "$dir" ] && [ -x "$dir/initdb" ] && "$dir/postgres" --version >/dev/null 2>&1; then
      echo "$dir"
      return 0
    fi
  done
  return 1
}

# Root runs the server as another user, who may not be able to reach the checkout, so root installs
# Debian's package where it belongs.
from_apt() {
  command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] || return 1
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
}

from_conda() {
  command -v micromamba >/dev/null && micromamba create -q -y -p "$cache" -c conda-forge postgresql
}

unpack_debian() {
  local package
  command -v apt-get >/dev/null || return 1
  package=$(apt-cache depends postgresql | sed -n 's/.*Depends: \(postgresql-[0-9]*\)$/\1/p' | head -n 1)
  [ -n "$package" ] && mkdir -p "$cache" && cd "$cache" || return 1
  apt-get download -qq "$package" "${package/-/-client-}" && for deb in ./*.deb; do dpkg-deb -x "$deb" .; done
}

find_programs && exit
for install in from_apt from_conda unpack_debian; do
  ("$install") >&2 && find_programs && exit
done
echo "Postgres could not be installed, so whatever needs it is skipped." >&2
echo "Install its server (the package postgresql), or set SINKHOST_PG_BIN to the folder that holds initdb." >&2
[ "${CI:-}" != true ]
