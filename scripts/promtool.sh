#!/usr/bin/env bash
# Makes .cache/promtool hold Prometheus's promtool: conda-forge's, or else Debian's.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/promtool"

from_debian() { rm -rf "$cache" && { unpack_debian "$cache" promtool || unpack_debian "$cache" prometheus; } && ln -s usr/bin/promtool "$cache/promtool"; }
from_forge() { rm -rf "$cache" && from_conda "$cache" prometheus && ln -s bin/promtool "$cache/promtool"; }

[ -x "$cache/promtool" ] || from_forge >&2 || from_debian >&2 ||
  give_up promtool "Run apt-get update, or install micromamba."
