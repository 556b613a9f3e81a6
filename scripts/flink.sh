#!/usr/bin/env bash
# Makes .cache/flink hold sinkhost-flink.jar, built from the checkout, Flink's libraries in lib/, those of its test suite in suite/lib/,
# and a link to a JDK in jdk.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/flink"
PATH="$PATH:$PWD/.cache/java/bin"

# lib/ is what a cluster has, so it lacks all that the jar must bring itself.
build() {
  local sources
  from_maven "$cache" test/flink/pom.xml 17 21 && from_maven "$cache/suite" test/flink/suite/pom.xml 17 21 || return 1
  sources=$(find sdk/flink/pom.xml sdk/flink/src proto/sinkhost -type f | sort | xargs cksum)
  [ "$sources" != "$(cat "$cache/sources" 2>/dev/null)" ] || return 0
  rm -rf sdk/flink/target
  JAVA_HOME="$cache/jdk" MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC" mvn -B -q -f sdk/flink/pom.xml package || return 2
  cp sdk/flink/target/sinkhost-flink.jar "$cache/" && echo "$sources" >"$cache/sources"
}

status=0
build >&2 || status=$?
[ "$status" != 2 ] || exit 1
[ "$status" = 0 ] ||
  give_up "Flink" "Install a JDK 17 to 21 and Maven (the packages default-jdk-headless and maven), and let Maven reach Maven Central."
