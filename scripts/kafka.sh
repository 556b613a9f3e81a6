#!/usr/bin/env bash
# Makes .cache/kafka hold a Kafka broker: its libraries from Maven Central in lib/, and a link to a JDK in jdk.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh

from_maven "$PWD/.cache/kafka" test/kafkaserver/pom.xml 17 >&2 ||
  give_up Kafka "Install a JDK 17 or later and Maven (the packages default-jdk-headless and maven), and let Maven reach Maven Central."
