#!/usr/bin/env bash
# Completes the install in dist/NAME, and turns it into NAME.tar.gz and a line of dist/SHA256SUMS.
set -euo pipefail
cd "$(dirname "$0")/.."
name=$1
top="dist/$name"

# With the SDKs' sources, the manual's examples run in the unpacked folder as they do in a checkout.
# Only what git tracks is taken, since trying the examples leaves data and keys among them.
files() { if [ -e .git ]; then git ls-files -- "$@"; else find "$@" -type f; fi; }
{
  files LICENSE README.md docs examples sdk abi proto internal go.mod go.sum |
    grep -Ev '/(target|test|testdata|sinkhost-data|\.[^/]+)/|(\.wasm|\.key|_test\.go|_test\.c)$|^examples/demo/|^sdk/rust/probe/'
  files abi/testdata host/admin/openapi.yaml test/compat/abi1.wat # the manual links to these
} | tar -c -T - | tar -x -C "$top"

modules() { go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' "$@"; }
{
  echo "Go $(go env GOVERSION) $(go env GOROOT)"
  { modules ./cmd/sinkhost && GOOS=wasip1 GOARCH=wasm CGO_ENABLED=0 modules ./plugins/...; } | sort -u
} | while read -r module version dir; do
  printf '\n==== %s %s ====\n\n' "$module" "$version"
  find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
done >"$top/THIRD-PARTY-LICENSES"

sums=$(cd "$top" && find . -type f -print0 | sort -z | xargs -0 sha256sum)
echo "$sums" >"$top/SHA256SUMS"
tar -C dist --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX -czf "$top.tar.gz" "$name"
rm -r "$top"
cd dist
sha256sum sinkhost-*.tar.gz >SHA256SUMS
echo "made dist/$name.tar.gz and dist/SHA256SUMS"
