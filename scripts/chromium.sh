#!/usr/bin/env bash
# Makes .cache/chromium/chromium a link to a Chromium: the machine's, or else Debian's.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/chromium"

link() {
  local found
  found=$(command -v chromium || command -v chromium-browser || command -v google-chrome) && mkdir -p "$cache" && ln -sf "$found" "$cache/chromium"
}
unpacked() { rm -rf "$cache" && unpack_debian "$cache" chromium && ln -s usr/lib/chromium/chromium "$cache/chromium"; }

[ -x "$cache/chromium" ] || link || { from_apt chromium >&2 && link; } || unpacked >&2 ||
  give_up Chromium "Install the package chromium."
