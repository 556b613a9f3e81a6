#!/usr/bin/env bash
# Compiles all Java with every warning as an error. Under CI=true, a library that cannot be installed ends its own script.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH="$PATH:$PWD/.cache/java/bin"

# lint NAME MORE FILE… compiles against the libraries of scripts/NAME.sh and the class path MORE.
lint() {
  "scripts/$1.sh"
  if [ -x ".cache/$1/jdk/bin/javac" ]; then
    ".cache/$1/jdk/bin/javac" -Xlint:all,-path -Werror -proc:none -cp ".cache/$1/lib/*:$2" -d .cache/javac "${@:3}"
  else
    echo "Without a JDK and the libraries of $1, these are not linted: ${*:3}" >&2
  fi
}

lint kafka "" test/bench/{consumer,jdbc}/*.java plugins/*/testdata/*.java
lint iceberg "" test/icebergjava/java/*.java
lint flink ".cache/flink/sinkhost-flink.jar:.cache/flink/suite/lib/*" test/flink/*/*.java test/bench/flink/*.java
if [ -x .cache/flink/jdk/bin/javac ]; then
  rm -rf sdk/flink/target/classes
  JAVA_HOME="$PWD/.cache/flink/jdk" mvn -B -q -f sdk/flink/pom.xml -Dmaven.compiler.failOnWarning=true compile
fi
