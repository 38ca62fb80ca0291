#!/usr/bin/env bash
# debian.sh BUILD_DIR: CPack's Debian package installs, builds examples/dupes against itself, and leaves nothing behind.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

expect_status 0 cpack --config "$1/CPackConfig.cmake" -B packed
package=$(echo packed/libweft-dev_*_"$(dpkg --print-architecture)".deb)
expect_status 0 dpkg-deb --field "$package" Depends
expect_line "$out" zlib1g-dev
! grep -E 'ssl|boost' "$out" || fail "a user of the core would have to install those"

# A root of its own, in which dpkg believes that this system's packages are installed, and checks the dependencies.
mkdir -p root/var/lib/dpkg
cp /var/lib/dpkg/status root/var/lib/dpkg
dpkg=(env PATH="$PATH:/usr/sbin:/sbin" dpkg --root="$scratch/root" --log=/dev/null --force-not-root --no-triggers)
expect_status 0 "${dpkg[@]}" --install "$package"

cp -r "$source_dir/examples/dupes" .
cat >dupes/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 4.4)
project(dupes LANGUAGES CXX)
find_package(weft REQUIRED)
file(GLOB sources *.cpp)
add_executable(dupes ${sources})
target_link_libraries(dupes PRIVATE weft::weft)
END
expect_status 0 cmake -S dupes -B built -DCMAKE_PREFIX_PATH="$scratch/root/usr" -DCMAKE_UNITY_BUILD=ON
expect_status 0 cmake --build built --verbose
expect_line "$out" "$scratch/root/usr/lib/.*libweft\.a"

mkdir files
echo same | tee files/a >files/b
echo sane >files/c
expect_status 0 built/dupes files
printf 'files/a\nfiles/b\n' | expect_output

expect_status 0 "${dpkg[@]}" --purge libweft-dev
[[ -z $(find root -ipath '*weft*') ]] || fail "removing the package leaves files behind"
