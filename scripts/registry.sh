#!/usr/bin/env bash
# Makes .cache/registry hold Debian's OCI registry.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/registry"

from_debian() { rm -rf "$cache" && unpack_debian "$cache" docker-registry && ln -s usr/bin/docker-registry "$cache/docker-registry"; }

[ -x "$cache/docker-registry" ] || from_debian >&2 ||
  give_up "The OCI registry" "Run apt-get update."
