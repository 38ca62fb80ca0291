#!/usr/bin/env bash
# options.sh: each documented option configures with no warning, off and on, and has its effect on the build.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# configure ARGUMENT...: leaves the build's commands in $out.
configure() {
  expect_status 0 cmake -S "$source_dir" -B build -Werror=dev -Werror=deprecated "$@"
  ! grep 'CMake Warning' "$err" || fail "configuring with $* warns"
  cat build/build.ninja build/src/cmake_install.cmake build/cmake_install.cmake >"$out"
}

# expect_option NAME REGEX: the build matches REGEX only if the option is on.
expect_option() {
  configure "-D$1=OFF" "${@:3}"
  ! grep -qE -e "$2" "$out" || fail "$1=OFF leaves $2 in the build"
  configure "-D$1=ON" "${@:3}"
  expect_line "$out" "$2"
  restore=("-U$1")
}

restore=()
expect_option BUILD_SHARED_LIBS 'libweft\.so'
expect_option WEFT_WITH_GC 'libweft-gc' "${restore[@]}"
expect_option WEFT_WITH_TLS 'libweft-tls' "${restore[@]}"
expect_option WEFT_WITH_HTTP 'libweft-http' "${restore[@]}"
expect_option WEFT_WITH_MALLOC_PROFILE 'libweft-malloc_profile' "${restore[@]}"
expect_option WEFT_INSTALL 'weft-config\.cmake' "${restore[@]}"
expect_option WEFT_UNITY_BUILD 'unity_sched' "${restore[@]}"
expect_option WEFT_CHECKED 'WEFT_CHECKED=1' "${restore[@]}"
expect_option WEFT_BUILD_TESTS 'sched_test' "${restore[@]}" -UWEFT_WITH_{GC,TLS,HTTP,MALLOC_PROFILE}
