#!/usr/bin/env bash
# Makes .cache/readers a Python environment with the readers that tests check files and tables against.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/readers"
pins=test/readers/requirements.txt

# from_pypi PYTHON copies the pins last, which marks the environment as whole.
from_pypi() {
  rm -rf "$cache" && "$1" -m venv "$cache" &&
    "$cache/bin/python" -m pip install -q --disable-pip-version-check --no-compile -r "$pins" && cp "$pins" "$cache/"
}
with_forge() { from_conda "$PWD/.cache/python" python=3.11 && from_pypi "$PWD/.cache/python/bin/python"; }

{ cmp -s "$pins" "$cache/requirements.txt" && [ -x "$cache/bin/python" ]; } || from_pypi python3 >&2 || with_forge >&2 ||
  give_up "The Python readers" "Install Python 3.11 or later with its venv module, or micromamba."
