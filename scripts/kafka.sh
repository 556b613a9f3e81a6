#!/usr/bin/env bash
# Makes .cache/kafka hold a Kafka broker: its libraries from Maven Central in lib/, and a link to a JDK
# in jdk. A missing JDK or Maven is installed from Debian's packages or with micromamba. If that fails,
# it says how to get them, and under CI=true it fails.
set -euo pipefail
cd "$(dirname "$0")/.."
cache="$PWD/.cache/kafka"
tools="$PWD/.cache/java"
pom=test/kafkaserver/pom.xml

# Kafka 4 needs Java 17.
find_jdk() {
  local java settings home version
  for java in "${JAVA_HOME:-/usr}/bin/java" java /usr/lib/jvm/*/bin/java "$tools/bin/java"; do
    settings=$("$java" -XshowSettings:properties -version 2>&1) || continue
    home=$(sed -n 's/^ *java.home = //p' <<<"$settings")
    version=$(sed -n 's/^ *java.specification.version = \([0-9]*\).*/\1/p' <<<"$settings")
    if [ "${version:-0}" -ge 17 ] && [ -x "$home/bin/javac" ]; then
      echo "$home"
      return 0
    fi
  done
  return 1
}

have_tools() { find_jdk >/dev/null && command -v mvn >/dev/null; }

from_apt() {
  command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] || return 1
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends default-jdk-headless maven
}

from_conda() {
  command -v micromamba >/dev/null && micromamba create -q -y -p "$tools" -c conda-forge 'openjdk>=17' maven
}

install() {
  local jdk
  have_tools || from_apt || true
  have_tools || from_conda || return 1
  jdk=$(find_jdk) || return 1
  rm -rf "$cache.partial"
  JAVA_HOME="$jdk" mvn -B -q -f "$pom" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$cache.partial/lib" &&
    ln -s "$jdk" "$cache.partial/jdk" && cp "$pom" "$cache.partial/" && rm -rf "$cache" && mv "$cache.partial" "$cache"
}

cmp -s "$pom" "$cache/pom.xml" && [ -x "$cache/jdk/bin/java" ] && exit
PATH="$PATH:$tools/bin"
install >&2 && exit
echo "Kafka could not be installed, so the tests of the kafka source are skipped." >&2
echo "Install a JDK 17 or later and Maven (the packages default-jdk-headless and maven), and let Maven reach Maven Central." >&2
[ "${CI:-}" != true ]
