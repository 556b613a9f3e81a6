#!/usr/bin/env bash
# Makes .cache/iceberg hold Iceberg's Java library from Maven Central in lib/, and a link to a JDK in jdk.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh

# Hadoop's file system needs a call that JDK 24 has removed.
from_maven "$PWD/.cache/iceberg" test/icebergjava/pom.xml 17 21 >&2 ||
  give_up "Iceberg's Java library" "Install a JDK 17 to 21 and Maven (the packages default-jdk-headless and maven), and let Maven reach Maven Central."
