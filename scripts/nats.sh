#!/usr/bin/env bash
# Makes .cache/nats hold Debian's NATS server, or else conda-forge's.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/nats"

from_debian() { rm -rf "$cache" && unpack_debian "$cache" nats-server && ln -s usr/sbin/nats-server "$cache/nats-server"; }
from_forge() { rm -rf "$cache" && from_conda "$cache" nats-server && ln -s bin/nats-server "$cache/nats-server"; }

[ -x "$cache/nats-server" ] || from_debian >&2 || from_forge >&2 ||
  give_up NATS "Run apt-get update, or install micromamba."
