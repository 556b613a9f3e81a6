# shellcheck shell=bash
# What the scripts that install servers into .cache/ share. They source it from the top of the checkout.

# give_up WHAT REMEDY says that a suite is skipped, and fails under CI=true.
give_up() {
  echo "$1 could not be installed, so the tests that need it are skipped." >&2
  echo "$2" >&2
  [ "${CI:-}" != true ]
}

# from_conda DIR PACKAGE… installs conda-forge's packages into DIR.
from_conda() {
  command -v micromamba >/dev/null && micromamba create -q -y -p "$1" --override-channels -c conda-forge "${@:2}"
}

# from_apt PACKAGE… installs Debian's packages on the machine, which takes root.
from_apt() {
  command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] || return 1
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# unpack_debian DIR PACKAGE… unpacks Debian's packages into DIR, with those that they need and the
# machine lacks. That takes no root, and starts no service.
unpack_debian() (
  command -v apt-get >/dev/null || exit 1
  [ "$(id -u)" != 0 ] || apt-get update -qq || exit 1
  plan=$(apt-get install -s --no-install-recommends "${@:2}") || exit 1
  mapfile -t packages < <({ printf '%s\n' "${@:2}" && sed -n 's/^Inst \([^ ]*\) .*/\1/p' <<<"$plan"; } | sort -u)
  mkdir -p "$1" && cd "$1" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${packages[@]}" || exit 1
  for deb in ./*.deb; do
    dpkg-deb -x "$deb" . && rm "$deb" || exit 1
  done
)

# find_jdk LOWEST [HIGHEST] prints the folder of a JDK of such a version.
find_jdk() {
  local java settings home version
  for java in "${JAVA_HOME:-/usr}/bin/java" java /usr/lib/jvm/*/bin/java "$PWD/.cache/java/bin/java"; do
    settings=$("$java" -XshowSettings:properties -version 2>&1) || continue
    home=$(sed -n 's/^ *java.home = //p' <<<"$settings")
    version=$(sed -n 's/^ *java.specification.version = \([0-9]*\).*/\1/p' <<<"$settings")
    if [ "${version:-0}" -ge "$1" ] && [ "$version" -le "${2:-$version}" ] && [ -x "$home/bin/javac" ]; then
      echo "$home"
      return 0
    fi
  done
  return 1
}

# from_maven DIR POM LOWEST [HIGHEST] makes DIR hold the pom's libraries in lib/, and in jdk a link to a
# JDK of such a version, which must allow 17. A missing JDK or Maven is installed first. It returns at
# once if DIR is up to date.
from_maven() {
  local dir=$1 pom=$2 jdk PATH="$PATH:$PWD/.cache/java/bin"
  cmp -s "$pom" "$dir/pom.xml" && [ -x "$dir/jdk/bin/java" ] && return
  have_java "${@:3}" || from_apt default-jdk-headless maven || true
  have_java "${@:3}" || from_conda "$PWD/.cache/java" 'openjdk=17' maven || return 1
  jdk=$(find_jdk "${@:3}") || return 1
  rm -rf "$dir.partial"
  JAVA_HOME="$jdk" mvn -B -q -f "$pom" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$dir.partial/lib" &&
    ln -s "$jdk" "$dir.partial/jdk" && cp "$pom" "$dir.partial/pom.xml" && rm -rf "$dir" && mv "$dir.partial" "$dir"
}

have_java() { find_jdk "$@" >/dev/null && command -v mvn >/dev/null; }
