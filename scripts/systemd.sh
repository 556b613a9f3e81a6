#!/usr/bin/env bash
# Makes .cache/systemd/systemd-analyze run that tool: the machine's, or else Debian's, unpacked. No service is started.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/systemd"

link() { command -v systemd-analyze >/dev/null && mkdir -p "$cache" && ln -sf "$(command -v systemd-analyze)" "$cache/"; }
unpacked() {
  rm -rf "$cache" && unpack_debian "$cache" systemd || return 1
  cat >"$cache/systemd-analyze" <<'END'
#!/bin/sh
root=$(dirname "$0")
LD_LIBRARY_PATH=$(find "$root" -name '*.so*' -exec dirname {} + | sort -u | paste -sd:)
export LD_LIBRARY_PATH SYSTEMD_UNIT_PATH="$root/lib/systemd/system:$root/usr/lib/systemd/system"
exec "$root/usr/bin/systemd-analyze" "$@"
END
  chmod +x "$cache/systemd-analyze"
}

[ -x "$cache/systemd-analyze" ] || link || unpacked >&2 ||
  give_up systemd-analyze "Install the package systemd."
