#!/usr/bin/env bash
# Makes .cache/s3 hold conda-forge's MinIO server, in a release that honours conditional writes.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/s3"

from_forge() { rm -rf "$cache" && from_conda "$cache" 'minio-server>=2025.01.20'; }

[ -x "$cache/bin/minio" ] || from_forge >&2 || give_up MinIO "Install micromamba."
