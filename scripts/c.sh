#!/usr/bin/env bash
# Makes .cache/c/bin hold a clang that builds connectors, and clang-tidy, unless the machine has its own.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh
cache="$PWD/.cache/c"

machine_has_it() {
  command -v clang-tidy >/dev/null && echo '#include <stdio.h>' |
    clang --target=wasm32-wasi --sysroot=/usr -mexec-model=reactor -x c - -o /dev/null 2>/dev/null
}

# wrapper prints a script that runs the unpacked tool of its own name. Only these go on the PATH, since
# the packages may bring an ld or a gcc along.
wrapper() {
  cat <<END
#!/bin/sh
root=\$(dirname "\$(dirname "\$(readlink -f "\$0")")")
for dir in "\$root"/lib/*-linux-* "\$root"/usr/lib/*-linux-* "\$root/usr/lib/llvm-$1/lib"; do
  [ ! -d "\$dir" ] || export LD_LIBRARY_PATH="\$dir\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
done
export PATH="\$root/usr/bin:\$PATH"
case "\${0##*/} \$*" in
clang\\ *--target=wasm32*) set -- --sysroot="\$root/usr" "\$@" ;;
clang-tidy\\ *--target=wasm32*) set -- --extra-arg-before=--sysroot="\$root/usr" "\$@" ;;
esac
exec "\$root/usr/lib/llvm-$1/bin/\${0##*/}" "\$@"
END
}

# The packages are named with their version, so that each is unpacked even if the machine has some of them.
from_debian() {
  local version tool
  command -v apt-cache >/dev/null || return 1
  apt-cache show clang >/dev/null 2>&1 || apt-get update -qq || return 1
  version=$(apt-cache depends clang | sed -n 's/^ *Depends: clang-\([0-9]*\)$/\1/p' | head -n 1)
  rm -rf "$cache.partial"
  unpack_debian "$cache.partial" {clang,clang-tidy,lld}-"$version" "libclang-common-$version-dev" \
    "libclang-rt-$version-dev-wasm32" wasi-libc && mkdir -p "$cache.partial/bin" || return 1
  for tool in clang clang-tidy wasm-ld; do
    wrapper "$version" >"$cache.partial/bin/$tool" && chmod +x "$cache.partial/bin/$tool" || return 1
  done
  rm -rf "$cache" && mv "$cache.partial" "$cache"
}

[ -x "$cache/bin/clang" ] || machine_has_it || from_debian >&2 ||
  give_up "The C toolchain" "Run apt-get update, or install clang, clang-tidy, lld, wasi-libc and libclang-rt-dev-wasm32."
