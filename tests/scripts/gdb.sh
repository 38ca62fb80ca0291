#!/usr/bin/env bash
# gdb.sh DEBUGGEE SCRIPT: the gdb script on a live process and on its core file. Only the program has debug information.
# shellcheck source-path=SCRIPTDIR disable=SC2016  # The dollars in single quotes are gdb's.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

debuggee=$1 script=$2
cd "$scratch"
unset GODEBUG GOTRACEBACK DEBUGINFOD_URLS

# ask GDB_ARGUMENT...
ask() { expect_status 0 timeout 120 gdb -q -nx -batch -x "$script" "$@"; }

questions=(
  -ex 'info goroutines'
  -ex 'goroutine all bt'
  -ex 'goroutine 2 print table'
  -ex 'goroutine 2 print orders'
  -ex 'goroutine 7 print table'
  -ex 'goroutine 99 bt'
  -ex 'goroutine 2'
  -ex 'frame function debuggee::stage'
  -ex 'goroutine 3 echo'
  -ex 'info locals'
  -ex 'print $gc($gc(ring)->next)->value'
  -ex 'bt 1'
)

# expect_backtrace ID REGEX...: the patterns follow each other in what `bt` printed for that goroutine.
expect_backtrace() {
  local pattern
  sed -n "/^goroutine $1 /,/^\$/p" "$out" | tr '\n' ' ' >backtrace
  printf -v pattern '%s.*' "${@:2}"
  expect_line backtrace "$pattern"
}

expect_answers() {
  local line='at .*debuggee\.cpp:[0-9]+'
  expect_line "$out" "^\* goroutine 1 \[running\] debuggee::ready_for_gdb $line"
  expect_line "$out" "^  goroutine 2 \[chan receive, name \"the \\\\\"waiter\\\\\"\\\\n\"\] debuggee::await_order $line"
  expect_line "$out" "^  goroutine 3 \[sync\.Mutex\.Lock\] debuggee::await_lock $line"
  expect_line "$out" "^  goroutine 4 \[sleep\] debuggee::take_a_nap $line"
  expect_line "$out" "^  goroutine 6 \[syscall\] .* $line"
  expect_line "$out" "^  goroutine 7 \[chan receive\] .*inner_task.* $line"
  expect_line "$out" "^  goroutine [0-9]+ \[syscall\] debuggee::lock_standard_mutex $line"

  local created="created by debuggee::stage\(.*\) $line in goroutine 1"
  expect_backtrace 2 'channel::receive' "await_order.*table=42\) $line" "$created"
  expect_backtrace 3 "await_lock.* $line" "$created"
  expect_backtrace 4 "take_a_nap.* $line" "$created"
  expect_backtrace 5 take_a_nap with_stack nap_on_a_segment
  expect_backtrace 6 pause block_the_thread
  expect_backtrace 7 '#0 .*inner_task' '#1 .*outer_task' "$created"
  ! grep -E 'corrupt stack|Python Exception|Traceback' "$out" "$err" || fail "gdb complained"

  expect_line "$out" '^\$1 = 42$'
  expect_line "$out" '^\$2 = chan<int> len 0, cap 0, 1 waiting to receive$'
  expect_line "$err" '^It has no stack'
  expect_line "$err" '^No goroutine 99'
  expect_line "$err" '^Usage: goroutine'

  # The frame that was selected is selected again.
  expect_line "$out" '^numbers = chan<int> len 2, cap 3, closed = \{7, 8\}$'
  expect_line "$out" '^outlet = receiver<int> len 2'
  expect_line "$out" '^never = chan<void> len 0, cap 0, 1 waiting to receive$'
  expect_line "$out" '^nil = chan<int> nil$'
  expect_line "$out" '^ring = gc::ptr<debuggee::link> 0x[0-9a-f]{8,12}$'
  expect_line "$out" '^\$3 = 11$'
}

ask -ex 'info goroutines' -ex 'tbreak main' -ex run -ex 'info goroutines' -ex 'break debuggee::ready_for_gdb' \
  -ex continue "${questions[@]}" -ex 'weft-gcore core' -ex continue "$debuggee"
expect_line "$err" '^The program is not running'
expect_line "$out" '^No goroutines\.$'
expect_answers
expect_line "$out" 'exited normally'

(($(stat --format=%s core) < 2 ** 31)) || fail "the core file holds address space that is only reserved"
ask "${questions[@]}" "$debuggee" core
expect_answers
