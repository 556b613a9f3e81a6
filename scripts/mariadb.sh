#!/usr/bin/env bash
# Makes .cache/mariadb hold Debian's MariaDB server, or else conda-forge's MySQL, which the same tests take.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/mariadb"

from_debian() { rm -rf "$cache" && unpack_debian "$cache" mariadb-server-core && ln -s usr/sbin/mariadbd "$cache/server"; }
mysql_instead() { rm -rf "$cache" && from_conda "$cache" 'mysql-server=8' && ln -s bin/mysqld "$cache/server"; }

[ -x "$cache/server" ] || from_debian >&2 || mysql_instead >&2 ||
  give_up MariaDB "Run apt-get update, or install micromamba, or set SINKHOST_MYSQLD to a mariadbd or mysqld program."
