# A toolchain file for conda-forge's cross compiler and Debian's libraries, which `./dev matrix aarch64` fetches. The
# programs run under qemu-user.
cmake_path(SET build_directory NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER ${build_directory}/aarch64-gcc/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${build_directory}/aarch64-gcc/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT -mbranch-protection=standard)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(toolchain_root ${build_directory}/aarch64-gcc/aarch64-conda-linux-gnu)
# With large pages, qemu 7.2's vector loads fault on the dynamic loader's data.
set(CMAKE_CROSSCOMPILING_EMULATOR /usr/bin/qemu-aarch64 -cpu max,pauth-impdef=on,sve=off,sme=off
  -L ${toolchain_root}/sysroot -E LD_LIBRARY_PATH=${toolchain_root}/lib)
