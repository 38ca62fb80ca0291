#!/usr/bin/env bash
# gc_cycles.sh COMPILER [FLAG...]: gc::make rejects exactly the types that can leak through a std container.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

cd "$scratch"
cat >types.cpp <<'END'
#include <any>
#include <map>
#include <stack>
#include <string>
#include <vector>
#include <weft/gc.hpp>
namespace gc = weft::gc;
template <class T> using roots = std::vector<gc::ptr<T>>;
struct link { gc::ptr<link> next; };
class opaque { gc::ptr<void> hidden; };

struct leak_1 { roots<leak_1> children; gc::ptr<leak_1> parent; };
struct leak_2 { std::optional<int> a; char b[300]; std::any c; std::map<std::string, gc::ptr<leak_2>> d; };
struct leak_3;
struct back_edge { std::string name; gc::vector<gc::ptr<leak_3>> owners; };
struct leak_3 { std::optional<roots<back_edge>> edges; };
struct leak_4 { struct state { gc::ptr<leak_4> owner; }; std::unique_ptr<state> part; };
struct leak_5 { std::vector<gc::function<void()>> callbacks; };
struct leak_6 { roots<opaque> objects; };
struct leak_7 : link { std::variant<int, std::stack<gc::ptr<link>>> links; };
struct leak_8 { gc::vector<roots<leak_8>> rows; };

struct safe_1 { roots<link> lists; roots<std::string> names; gc::ptr<safe_1> parent; };
struct safe_2 { gc::vector<gc::ptr<safe_2>> children; std::vector<gc::weak<safe_2>> peers; std::function<void()> f; };
struct safe_3 { roots<safe_3> children; };
template <> inline constexpr bool gc::acyclic<safe_3> = true;

template <class... Types> void make_all() { ((void)gc::make<Types>(), ...); }
template void make_all<leak_1, leak_2, leak_3, leak_4, leak_5, leak_6, leak_7, leak_8, safe_1, safe_2, safe_3>();
END

expect_status 1 "$@" -std=c++23 -fsyntax-only types.cpp
expect_line "$err" 'Use gc::vector.*weft::gc::acyclic'
(($(grep -c ' error: ' "$err") == 8)) || fail "expected 8 errors:"$'\n'"$(cat "$err")"
for index in {1..8}; do
  expect_line "$err" "acyclic<leak_$index>"
done
