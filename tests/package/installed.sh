#!/usr/bin/env bash
# installed.sh BUILD_DIR: installs that static build and moves it. It must serve find_package and pkg-config with no
# added flag, and say what is missing.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_and_move "$1" static
expect_find_package_works static
expect_pkg_config_works static
expect_status 0 ldd use-static/serving
! grep libweft "$out" || fail "the static package links a shared weft"

# refused MESSAGE CMAKE_ARGUMENTS...
refused() {
  expect_status 1 cmake use-static -U 'CMAKE_DISABLE_*' -DUSE_HTTP=OFF -DCOMPONENTS= -DVERSION=0.1 "${@:2}"
  expect_message "$1"
}

refused 'weft::weft needs ZLIB.*apt-get install zlib1g-dev' -DCMAKE_DISABLE_FIND_PACKAGE_ZLIB=ON
refused 'needs OpenSSL.*apt-get install libssl-dev' "${without_dependencies[@]}" -DCOMPONENTS=http
refused 'needs OpenSSL.*apt-get install libssl-dev' "${without_dependencies[@]}" -DUSE_HTTP=ON
refused 'no component web\. Its components are: gc tls http' -DCOMPONENTS=web
refused 'compatible with requested version "0.4"' -DVERSION=0.4

# The same from the sources.
expect_status 0 cmake -S "$source_dir" -B plain "${without_dependencies[@]}"
expect_message 'Left out: weft::tls needs OpenSSL.*libssl-dev'
expect_status 0 cmake plain -DWEFT_STDCXXEXP_LIBRARY=OFF -DCMAKE_BUILD_TYPE=None -DWEFT_UNITY_BUILD=OFF
expect_message 'will have no names.*WEFT_STDCXXEXP_LIBRARY'
expect_status 0 ninja -C plain src/CMakeFiles/weft.dir/unwind/{names,debug_info}.cpp.o
expect_status 0 nm --undefined-only plain/src/CMakeFiles/weft.dir/unwind/*.o
! grep -E 'weft_(backtrace|demangle)' "$out" || fail "weft needs libbacktrace after all"
expect_status 1 cmake plain -DWEFT_WITH_HTTP=ON -DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=OFF
expect_message 'weft::http needs Boost 1.81.*apt-get install libboost'
expect_status 1 cmake plain -DCMAKE_DISABLE_FIND_PACKAGE_ZLIB=ON
expect_message 'apt-get install zlib1g-dev'
