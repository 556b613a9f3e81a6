#!/usr/bin/env bash
# Makes .cache/influxdb hold Debian's InfluxDB server.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/influxdb"

from_debian() { rm -rf "$cache" && unpack_debian "$cache" influxdb && ln -s usr/bin/influxd "$cache/influxd"; }

[ -x "$cache/influxd" ] || from_debian >&2 || give_up InfluxDB "It comes from Debian's package influxdb. Run apt-get update."
