#!/usr/bin/env bash
# Makes .cache/promtool hold Prometheus's promtool: Debian's, since conda-forge's package lacks it.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/promtool"

from_debian() { rm -rf "$cache" && { unpack_debian "$cache" promtool 2>/dev/null || unpack_debian "$cache" prometheus; } && ln -s usr/bin/promtool "$cache/promtool" && [ -x "$cache/promtool" ]; }

[ -x "$cache/promtool" ] || from_debian >&2 ||
  give_up promtool "Run apt-get update, or put it into .cache/promtool."
