#!/usr/bin/env bash
# Runs golangci-lint, after installing it into .cache/: conda-forge's build, or else the same version from source,
# which takes minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
version=2.12.2
cache="$PWD/.cache/tools/golangci-lint-$version"

[ -x "$cache/bin/golangci-lint" ] || from_conda "$cache" "golangci-lint=$version" >&2 ||
  env -u GOOS -u GOARCH GOBIN="$cache/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
exec "$cache/bin/golangci-lint" "$@"
