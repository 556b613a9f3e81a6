#!/usr/bin/env bash
# Makes .cache/redis hold Debian's Redis server, or else conda-forge's.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/redis"

# Debian's program acts by the name that it is called with.
from_debian() { rm -rf "$cache" && unpack_debian "$cache" redis-server redis-tools && ln -s usr/bin/redis-server "$cache/redis-server"; }
from_forge() { rm -rf "$cache" && from_conda "$cache" redis-server && ln -s bin/redis-server "$cache/redis-server"; }

[ -x "$cache/redis-server" ] || from_debian >&2 || from_forge >&2 ||
  give_up Redis "Run apt-get update, or install micromamba."
