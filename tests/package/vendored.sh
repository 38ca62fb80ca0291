#!/usr/bin/env bash
# vendored.sh: weft inside another project, by FetchContent and by add_subdirectory; and then installed from there as
# shared libraries. All share one set of objects, which are not optimised, since that is quick.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

mkdir repository
cp -r "$source_dir"/{CMakeLists.txt,bench,cmake,examples,include,src,tests,tools} repository
git=(env -i PATH="$PATH" git -C repository -c user.name=test -c user.email=test@localhost)
expect_status 0 "${git[@]}" init --initial-branch=main
expect_status 0 "${git[@]}" add .
expect_status 0 "${git[@]}" commit --message=weft

# The consumer itself fails if weft has changed its variables or flags, or has added tests.
configure=(cmake -S "$consumer" -B build)
build=(cmake --build build --parallel 2)

expect_status 0 "${configure[@]}" -DGIT_URL="file://$scratch/repository" "${without_dependencies[@]}"
expect_status 0 "${build[@]}"
expect_core_runs build/core
expect_status 0 ninja -C build -t commands unrelated
! grep -E 'weft|stack-clash|std=|-W[a-z]{2}' "$out" || fail "weft has changed the flags of a target that does not link it"
expect_status 0 cmake --install build --prefix "$scratch/nothing"
[[ ! -e nothing ]] || fail "weft has added itself to the project's installation"

expect_status 1 "${configure[@]}" -DUSE_HTTP=ON
expect_message 'needs OpenSSL.*apt-get install libssl-dev'

expect_status 0 "${configure[@]}" -U 'CMAKE_DISABLE_*' -DGIT_URL= -DSUBDIRECTORY="$scratch/build/_deps/weft-src" \
  -DBUILD_SHARED_LIBS=ON -DCMAKE_CXX_VISIBILITY_PRESET=hidden -DCMAKE_VISIBILITY_INLINES_HIDDEN=ON \
  -DWEFT_INSTALL=ON -DCMAKE_INSTALL_LIBDIR=lib
expect_status 0 "${build[@]}"
expect_core_runs build/core
expect_status 0 build/collecting
expect_http_runs build/serving

install_and_move build shared
rm -rf build repository
expect_find_package_works shared
expect_pkg_config_works shared
expect_status 0 ldd use-shared/core
expect_line "$out" "$scratch/shared/lib/libweft\.so\.0\.3 "

[[ -f shared/share/weft/weft_gdb.py ]] || fail "the script for gdb is not installed"

for library in shared/lib/libweft*.so; do
  expect_status 0 readelf --dynamic "$library"
  expect_line "$out" 'SONAME.*\.so\.0\.3]'
  expect_line "$out" NODELETE
  expect_status 0 ldd -r "$library"
  ! grep -E 'undefined|not found' "$out" "$err" || fail "$library does not load by itself"
  expect_status 0 nm --dynamic --undefined-only "$library"
  ! grep __tls_get_addr "$out" || fail "$library finds thread-local storage by a call, which may allocate"

  expect_status 0 nm --dynamic --defined-only --demangle "$library"
  sed -i -E '/ (_Unwind_Find_FDE|__(de)?register_frame(_info)?)$/d' "$out" # These replace libgcc's.
  ! grep -vE '^\S+ (A WEFT_|. ([a-zA-Z -]+ (for|to) )?(\S+ )*[(*]*weft[:_]|. typeinfo |W __wrap_).*' "$out" ||
    fail "$library exports what is not weft's"
  ! grep -vE '(@@| )WEFT_0\.3$' "$out" || fail "$library has symbols without a version"
done

expect_status 0 nm --dynamic --defined-only --demangle shared/lib/libweft.so
expect_line "$out" ' weft::yield\(\)@@WEFT_0\.3$'
expect_line "$out" ' _Unwind_Find_FDE$'
! grep -E ' weft::detail::(supervisor|thread_shortage)::' "$out" || fail "the runtime's internals are exported"
