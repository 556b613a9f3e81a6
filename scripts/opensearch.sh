#!/usr/bin/env bash
# Makes .cache/opensearch hold conda-forge's OpenSearch and the Java that it runs on.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/opensearch"
package=opensearch=3.5.0

# A conda environment cannot be moved into place, so a file says that it is whole.
install() { rm -rf "$cache" && from_conda "$cache" "$package" && echo "$package" >"$cache/installed"; }

[ "$(cat "$cache/installed" 2>/dev/null)" = "$package" ] || install >&2 ||
  give_up OpenSearch "Install micromamba, and let it reach conda-forge."
