# shellcheck shell=bash source-path=SCRIPTDIR
# Sourced by the tests of the packages, which act as a new user would, in a scratch directory.
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/common.sh"

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
consumer=$source_dir/tests/package/consumer
without_dependencies=(-DCMAKE_DISABLE_FIND_PACKAGE_{OpenSSL,Boost}"=ON")
export CMAKE_GENERATOR=Ninja
cd "$scratch" || exit

# expect_message REGEX: CMake wraps its messages where it likes.
expect_message() {
  cat "$out" "$err" | tr -s ' \n' ' ' >"$scratch/message"
  expect_line "$scratch/message" "$1"
}

# install_and_move BUILD_DIR PREFIX
install_and_move() {
  expect_status 0 cmake --install "$1" --prefix "$scratch/first-home"
  mv first-home "$2"
  ! grep -rF -e "$source_dir/" -e "$scratch" "$2"/lib/{cmake,pkgconfig} || fail "the package names a place it has left"
}

# expect_core_runs PROGRAM: and that it has nothing of the other libraries.
expect_core_runs() {
  expect_status 0 "$1"
  echo 'sum 5050' | expect_output
  expect_status 0 ldd "$1"
  ! grep -E 'libssl|libcrypto|libboost|libweft-' "$out" || fail "$1 links more than the core"
  expect_status 0 nm --demangle "$1"
  ! grep -E 'weft::(gc|tls|http|detail::managed)::|boost::' "$out" || fail "$1 holds more than the core"
}

expect_http_runs() {
  expect_status 0 "$1"
  echo served | expect_output
}

# expect_find_package_works PREFIX: leaves the programs in use-PREFIX.
expect_find_package_works() {
  local configure=(cmake -S "$consumer" -B "use-$1" -DCMAKE_PREFIX_PATH="$scratch/$1")
  expect_status 0 "${configure[@]}" "${without_dependencies[@]}"
  expect_status 0 cmake --build "use-$1" --verbose
  expect_line "$out" '-fstack-clash-protection'
  expect_line "$out" "$scratch/$1/include/weft/shim"
  expect_core_runs "use-$1/core"
  expect_status 0 "use-$1/collecting"

  expect_status 0 "${configure[@]}" -U 'CMAKE_DISABLE_*' -DUSE_HTTP=ON
  expect_status 0 cmake --build "use-$1"
  expect_http_runs "use-$1/serving"
}

# expect_pkg_config_works PREFIX: after the function above, whose objects it links again.
expect_pkg_config_works() {
  local flags objects=use-$1/CMakeFiles
  local -x PKG_CONFIG_PATH=$scratch/$1/lib/pkgconfig LD_LIBRARY_PATH=$scratch/$1/lib
  read -ra flags < <(pkg-config --cflags --libs weft)
  [[ ${flags[*]} == *weft/shim*-fstack-clash-protection* ]] || fail "pkg-config lacks a flag: ${flags[*]}"
  expect_status 0 "$CXX" -std=c++23 "$consumer/core.cpp" "${flags[@]}" -o program
  expect_core_runs ./program

  read -ra flags < <(pkg-config --libs weft-gc)
  expect_status 0 "$CXX" "$objects/collecting.dir/collecting.cpp.o" "${flags[@]}" -o program
  expect_status 0 ./program

  read -ra flags < <(pkg-config --libs weft-http)
  expect_status 0 "$CXX" "$objects/serving.dir/serving.cpp.o" "${flags[@]}" -o program
  expect_http_runs ./program
}
