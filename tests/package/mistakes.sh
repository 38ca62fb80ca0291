#!/usr/bin/env bash
# mistakes.sh: each common mistake gives one short error, which says what is wrong.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

compile=("$CXX" -std=c++23 -Wall -Wextra -Wpedantic -I "$source_dir/include")
most_lines=15 # Three of them are a hint that GCC adds to every such error.
[[ $("$CXX" --version) != *clang* ]] || most_lines=45 # It gives the reason first, and then lists each other overload.

echo '#include <weft/weft.hpp>' >all.hpp
expect_status 0 "${compile[@]}" -Werror -x c++-header all.hpp -o all.hpp.gch

# refused REASON STATEMENT
refused() {
  cat >mistake.cpp <<END
extern const weft::chan<int> c;
extern const weft::sender<int> tx;
extern const weft::receiver<int> rx;
void work(int);
void mistake() { $2; }
END
  expect_status 1 "${compile[@]}" -fsyntax-only -include all.hpp mistake.cpp
  expect_line "$err" "$1"
  (($(grep -c ' error: ' "$err") == 1 && $(wc -l <"$err") <= most_lines)) ||
    fail "$2 gives more than one error, or more than $most_lines lines:"$'\n'"$(cat "$err")"
}

refused 'receiver cannot send' 'rx.send(1)'
refused 'receiver cannot send' '(void)rx.try_send(1)'
refused 'receiver cannot send' 'weft::select(weft::on_send(rx, 1, [] {}))'
refused 'receiver cannot close' 'rx.close()'
refused 'sender cannot receive' 'work(*tx.recv())'
refused 'sender cannot receive' 'weft::select(weft::on_recv(tx, [] {}))'
refused 'must take nothing, or std::optional' 'weft::select(weft::on_recv(c, [](int) {}), weft::otherwise([] {}))'
refused 'must take nothing, or std::optional' \
  '(void)weft::select(weft::on_recv(c, [](int) { return 1; }), weft::otherwise([] { return 2; }))'
refused 'handler of a send must take nothing' 'weft::select(weft::on_send(c, 1, [](int) {}))'
refused 'at most one weft::otherwise' 'weft::select(weft::otherwise([] {}), weft::otherwise([] {}))'
refused 'must return the same type' 'weft::select(weft::on_recv(c, [] { return 1; }), weft::otherwise([] {}))'
refused 'capture them in a lambda' 'weft::go(work, 1)'
refused 'capture them in a lambda' 'weft::go([](int) {})'
