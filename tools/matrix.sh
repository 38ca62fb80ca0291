# shellcheck shell=bash disable=SC2154  # `dev` sets the variables.
# Sourced by `dev`: the tests with other compilers, flags, processors and kernels. docs/platforms.md has the table.

matrix_rows=(packages denials lto libcxx aarch64)

matrix_packages() {
  build_preset release src/all
  ctest --preset release --label-regex package --parallel "$(nproc)"
}

# A filter is inherited, so it holds for each test and for the programs that those start.
matrix_denials() {
  local feature left_out
  build_preset release
  for feature in $(build/release/tests/programs/deny --list); do
    step "denying $feature"
    left_out=
    [[ $feature != pidfd ]] || left_out=Io.ChildrenHoldNoThread # That is what the feature gives.
    GTEST_FILTER=-$left_out build/release/tests/programs/deny "$feature" \
      ctest --preset release --label-exclude package --parallel "$(nproc)"
  done
}

# Each link optimises the whole runtime again, so these are the few programs that between them use most of it.
matrix_lto() {
  build_preset lto chan_test diag_test gc_test stress
  ctest --preset lto --tests-regex '^(chan|diag|gc)\.procs|^stress$' --parallel "$(nproc)"
}

matrix_libcxx() {
  need clang-22 libc++-22-dev libc++abi-22-dev googletest
  test_preset libcxx
}

# Tests of what qemu-user does not pass on, by their names in GoogleTest.
beyond_emulation=(
  '*Deadlock*'                     # qemu's own threads look as if they might wake a goroutine.
  'AddressSpace.*'                 # It ignores the limit.
  'Io.NeedsNoRecentSystemCall'     # It has no seccomp.
  'Process.ThatCannotStart*'       # Its vfork is a fork, so a child cannot say why it failed.
  # Its own memory counts as the program's.
  '*GivenBack' 'ParkedGoroutines.*' 'Collector.KeepsMemoryBounded' '*TakesUnder400Bytes'
)

beyond_large_pages=(
  # qemu then misreports the main thread's stack.
  Thread.KnowsItsOwnStack 'WithStack.GivesAtLeastWhatWasAskedFor*' OnThreadStack.ReturnsThereFromASegment
  'EachRefused.*' # These take minutes, and are the same for any page.
)

matrix_aarch64() {
  local page_size left_out fewer=()
  need qemu-user
  fetch_from_conda_forge aarch64-gcc gxx_impl_linux-aarch64=15 sysroot_linux-aarch64=2.39
  fetch_from_debian arm64 aarch64-root libgtest-dev libgmock-dev libsqlite3-dev zlib1g-dev libprotozero-dev \
    libunistring-dev "${http_packages[@]}"
  build_preset aarch64
  for page_size in 4096 16384 65536; do
    step "testing aarch64 with pages of $page_size bytes"
    left_out=$(IFS=: && echo "${beyond_emulation[*]}")
    ((page_size == 4096)) || left_out+=$(printf ':%s' "${beyond_large_pages[@]}")
    GTEST_FILTER=-$left_out QEMU_PAGESIZE=$page_size ctest --preset aarch64 --parallel "$(nproc)" "${fewer[@]}"
    fewer=(--exclude-regex 'procs(1|4|64)$')
  done
}

command_matrix() {
  local row failed=()
  (($#)) || set -- "${matrix_rows[@]}"
  for row; do
    [[ " ${matrix_rows[*]} " == *" $row "* ]] || die "no row is called $row; choose from: ${matrix_rows[*]}"
  done
  need "${build_packages[@]}" "${test_packages[@]}"
  cd "$root" || exit
  for row; do
    step "matrix: $row"
    # In the background, since `set -e` does not hold inside the left side of `||`.
    "matrix_$row" <&0 &
    wait $! || failed+=("$row")
  done
  ((${#failed[@]} == 0)) || die "these rows failed: ${failed[*]}"
  step "the matrix passed"
}
