#!/usr/bin/env bash
# Prints the folder of the Postgres server programs. If there are none, it first installs them into
# .cache/, with micromamba or from Debian's packages. If that fails too, it says how to get them and
# prints nothing, and under CI=true it fails.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/postgres"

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
on_the_machine() { from_apt postgresql; }

with_conda() { from_conda "$cache" postgresql; }

unpacked() {
  local package
  package=$(apt-cache depends postgresql | sed -n 's/.*Depends: \(postgresql-[0-9]*\)$/\1/p' | head -n 1)
  [ -n "$package" ] && unpack_debian "$cache" "$package" "${package/-/-client-}"
}

find_programs && exit
for install in on_the_machine with_conda unpacked; do
  ("$install") >&2 && find_programs && exit
done
give_up Postgres "Install its server (the package postgresql), or set SINKHOST_PG_BIN to the folder that holds initdb."
