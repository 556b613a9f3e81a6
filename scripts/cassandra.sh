#!/usr/bin/env bash
# Makes .cache/cassandra hold a Cassandra server: its libraries from Maven Central in lib/, and a link to a JDK in jdk.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh

# Cassandra 5.0 runs on no newer Java.
from_maven "$PWD/.cache/cassandra" test/cassandraserver/pom.xml 17 17 >&2 ||
  give_up Cassandra "Install JDK 17 and Maven (the packages openjdk-17-jdk-headless and maven), and let Maven reach Maven Central."
