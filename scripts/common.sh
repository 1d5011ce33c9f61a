# shellcheck shell=bash
# What the scripts share: installing packages and building. All of it talks on standard error.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$root/build

say() { printf '%s: %s\n' "$0" "$*" >&2; }

die() {
  say "$@"
  exit 2
}

# packages_in SECTION...
packages_in() {
  awk -v wanted=" $* " '
    { sub(/#.*/, "") }
    /^\[/ { gsub(/[][ ]/, ""); on = index(wanted, " " $0 " "); next }
    on && NF { print $1 }' "$root/scripts/packages.txt"
}

# missing_packages SECTION...
missing_packages() {
  local -a packages
  mapfile -t packages < <(packages_in "$@")
  comm -23 <(printf '%s\n' "${packages[@]}" | sort -u) \
    <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${packages[@]}" 2>/dev/null |
      sed -n 's/^installed //p' | sort)
}

is_configured() {
  [[ -f $build/build.ninja || -f $build/Makefile ]] &&
    grep -sqxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$build/CMakeCache.txt"
}

# install_packages SECTION...
install_packages() {
  [[ ${RNICSIM_INSTALL:-1} != 0 ]] || return 0
  if ! command -v apt-get >/dev/null; then
    is_configured || say "there is no apt-get here, so nothing is installed. You need your" \
      "system's equivalents of these Debian packages: $(packages_in "$@" | xargs)"
    return 0
  fi

  local -a missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0

  local advice="Install them as root, or set RNICSIM_INSTALL=0 if you have them from elsewhere."
  local -a apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "missing packages, and no sudo: ${missing[*]}. $advice"
    apt=(sudo "${apt[@]}")
  fi
  say "installing ${missing[*]}"
  "${apt[@]}" update || say "apt-get update failed; trying the package lists already here"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" ||
    die "could not install ${missing[*]}. $advice"
}

# configure [CMAKE_OPTION...] keeps whatever else an earlier configuration chose, but for the tuned
# build, which would slow every later one.
configure() {
  local -a options=(--log-level=WARNING "$@")
  [[ -z ${RNICSIM_WERROR:-} ]] || options+=("-DRNICSIM_WERROR=$RNICSIM_WERROR")
  options+=("-DRNICSIM_TUNED=${RNICSIM_TUNED:-OFF}")
  if is_configured; then
    cmake -S "$root" -B "$build" "${options[@]}"
  else
    rm -f "$build/CMakeCache.txt" # from a failed attempt, or a checkout that has moved
    cmake -S "$root" --preset release "${options[@]}"
  fi
}

# compile TARGET... prints at most a line when there is nothing to do.
compile() {
  local -a command=(cmake --build "$build" --target "$@"
    --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}")
  if [[ -t 1 ]]; then
    "${command[@]}"
  else
    "${command[@]}" | sed -u '/Re-checking globbed directories/d; /^ninja: no work to do/d'
  fi
}

# exclusively COMMAND... runs while no other script installs or builds, and leaves standard input
# and output to the program that comes after it.
exclusively() {
  mkdir -p "$build"
  (
    if ! flock -w 2 9; then
      say "waiting for another build in $build"
      flock 9
    fi
    "$@"
  ) 9>"$build/.lock" >&2 </dev/null
}

# build_instrumented TARGET... builds them with the sanitizers and coverage, in build-fuzz/.
build_instrumented() {
  install_packages build test fuzz
  cmake -S "$root" --preset fuzz --log-level=WARNING
  build=$root/build-fuzz compile "$@"
}
