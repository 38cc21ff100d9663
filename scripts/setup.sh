# shellcheck shell=bash
# What the scripts share: installing tools and building into build/ or build-test/.
# Everything here prints to stderr and leaves the working directory alone.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$root/build/venv
llvm=22

# g++ brings the C++ library that clang uses, and libgomp.
build_packages=(cmake ninja-build ccache g++ libfmt-dev libdlpack-dev
  "clang-$llvm" "lld-$llvm" "llvm-$llvm-dev" "libmlir-$llvm-dev" "mlir-$llvm-tools")
test_packages=(libgtest-dev libgmock-dev "llvm-$llvm-tools" qemu-user python3-venv
  python3-dev file dpkg-dev g++-aarch64-linux-gnu)

die() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif has sudo; then
    sudo "$@"
  else
    die "run this as root, then try again: $*"
  fi
}

apt_install() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "$@"
}

add_llvm_repository() {
  local codename key=/usr/share/keyrings/apt.llvm.org.asc
  # shellcheck source=/dev/null
  codename=$(source /etc/os-release && echo "${UBUNTU_CODENAME:-$VERSION_CODENAME}")
  echo "This distribution has no LLVM $llvm; adding apt.llvm.org."
  apt_install ca-certificates curl
  as_root curl -fsSL -o $key https://apt.llvm.org/llvm-snapshot.gpg.key
  echo "deb [signed-by=$key] https://apt.llvm.org/$codename/ llvm-toolchain-$codename-$llvm main" |
    as_root tee "/etc/apt/sources.list.d/llvm-$llvm.list"
  as_root apt-get update -q
}

# install_packages PACKAGE...: does nothing without apt; then `configure` says what is needed.
install_packages() {
  has apt-get || return 0
  local installed package missing=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
  for package; do
    [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  # One unreachable repository should not stop an installation from the others.
  as_root apt-get update -q || true
  if [[ ${missing[*]} == *-$llvm* ]] && ! apt-cache show "libmlir-$llvm-dev" &>/dev/null; then
    add_llvm_repository
  fi
  apt_install "${missing[@]}"
} >&2

# install_python VENV REQUIREMENTS_FILE: installs only when the file has changed.
install_python() {
  local stamp=$1/installed-${2##*/}
  cmp -s "$2" "$stamp" && return
  install_packages python3-venv
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  # uv unpacks PyTorch's gigabytes several times as fast as pip.
  "$1/bin/pip" install --quiet --disable-pip-version-check uv
  "$1/bin/uv" pip install --quiet --python "$1/bin/python" -r "$2"
  cp "$2" "$stamp"
} >&2

# configure [CMAKE_OPTION...]
configure() {
  local options=("$@")
  if [[ ! -f $build/build.ninja ]]; then
    # What a failed attempt cached would hide tools installed since.
    rm -f "$build/CMakeCache.txt"
    # Most of the time of compiling or linting a file goes on MLIR's headers.
    options+=(-G Ninja -DCMAKE_UNITY_BUILD=ON)
    if has "clang++-$llvm"; then
      options+=("-DCMAKE_C_COMPILER=clang-$llvm" "-DCMAKE_CXX_COMPILER=clang++-$llvm")
      has "ld.lld-$llvm" && options+=(-DCMAKE_{EXE,MODULE}_LINKER_FLAGS="-fuse-ld=lld-$llvm")
      # Without these two settings ccache passes over files that use the precompiled header.
      has ccache && options+=("-DCMAKE_CXX_FLAGS=-Xclang -fno-pch-timestamp"
        "-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_SLOPPINESS=pch_defines,time_macros;ccache")
    fi
  fi
  cmake -S "$root" -B "$build" --log-level=WARNING "${options[@]}" || die "cannot configure attn.
It needs CMake, Ninja, a C++20 compiler, libgomp, LLVM and MLIR $llvm (set MLIR_DIR if they are
not found), fmt and the DLPack header. The tests also need GoogleTest, FileCheck and Python 3."
} >&2

# Makes scripts that start together take turns at the build, until `unlock_build`.
lock_build() {
  mkdir -p "$build"
  exec 9>"$build/.lock"
  if has flock; then flock 9; fi
}
unlock_build() { exec 9>&-; }

# build_targets TARGET...: silent when they are up to date.
build_targets() {
  lock_build
  install_packages "${build_packages[@]}"
  [[ -f $build/build.ninja ]] || configure -DATTN_BUILD_TESTS=OFF
  ninja -C "$build" "$@" |
    { grep --line-buffered -vE '^ninja: (Entering|no work)|Re-checking globbed' || true; }
  unlock_build
} >&2

# Stops unless the build is one that users would get, and so is fit to be timed.
require_no_assertions() {
  if grep -q -e -UNDEBUG "$build/build.ninja" || ! grep -q -e -DNDEBUG "$build/build.ninja"; then
    die "$build has assertions on, so its times would mislead. Remove it, or run:
cmake -B $build -DCMAKE_BUILD_TYPE=Release -DATTN_ASSERTIONS=OFF -DATTN_SANITIZE=OFF"
  fi
}

# Builds everything, with assertions, the tests and the Python that runs them. It uses build-test/,
# so that what is run, timed or installed from build/ never has assertions.
build_with_tests() {
  build=$root/build-test
  lock_build
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_python "$venv" "$root/test/requirements.txt"
  install_python "$venv" "$root/test/python-requirements.txt"
  configure -DATTN_{ASSERTIONS,BUILD_TESTS,BUILD_PYTHON}=ON -D{ATTN_PYTHON,Python_EXECUTABLE}="$venv/bin/python"
  unlock_build
  build_targets all
}
