#include "unwind/names.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>

namespace weft::detail {
namespace {

std::string tidied(std::string_view demangled) {
  std::string room(demangled.size(), ' ');
  const function_name tidy = tidy_name(demangled, room);
  return std::string(tidy.name) + "|" + std::string(tidy.parameters);
}

TEST(Names, DemanglesOrLeavesAlone) {
  std::array<char, 32> room{};
  EXPECT_EQ(demangle("_ZN3app4sendEi", room), "app::send(int)");
  EXPECT_EQ(demangle("i", room), "i");
  EXPECT_EQ(demangle("_Zbroken", room), "_Zbroken");
  EXPECT_EQ(demangle("_ZN3app4sendEi", std::span(room).first(4)), "_ZN3app4sendEi");
}

TEST(Names, SplitsOffTheReturnTypeAndTheParameters) {
  EXPECT_EQ(tidied("main"), "main|");
  EXPECT_EQ(tidied("unsigned long app::sum<int>(int const*, void (*)(int))"),
            "app::sum<int>|(int const*, void (*)(int))");
  EXPECT_EQ(tidied("app::(anonymous namespace)::box::size() const [clone .cold]"), "app::box::size|()");
  EXPECT_EQ(tidied("decltype ((f)()) app::call<int>(int)"), "app::call<int>|(int)");
  EXPECT_EQ(tidied("decltype(auto) app::call<int>(int)"), "app::call<int>|(int)");
}

TEST(Names, DropsTheMarksOfLibcxx) {
  EXPECT_EQ(tidied("void std::__1::sort[abi:ne190107]<int*>(int*, int*)"), "std::sort<int*>|(int*, int*)");
}

TEST(Names, KnowsOperators) {
  EXPECT_EQ(tidied("app::key::operator<(app::key const&) const"), "app::key::operator<|(app::key const&)");
  EXPECT_EQ(tidied("app::key::operator()(int)"), "app::key::operator()|(int)");
  EXPECT_EQ(tidied("app::ptr<int>::operator->() const"), "app::ptr<int>::operator->|()");
  EXPECT_EQ(tidied("app::key::operator unsigned int() const"), "app::key::operator unsigned int|()");
  EXPECT_EQ(tidied("operator new(unsigned long)"), "operator new|(unsigned long)");
}

TEST(Names, TrimsNoise) {
  EXPECT_EQ(tidied("f(weft::basic_chan<weft::basic_chan<int, (weft::chan_direction)1>, (weft::chan_direction)0>)"),
            "f|(weft::chan<weft::sender<int>>)");
  EXPECT_EQ(tidied("app::serve(app::serve(int)::_ZN3app5serveEi.Frame*) [clone .actor]"), "app::serve|(...)");
  EXPECT_EQ(
      tidied("app::name[abi:cxx11](std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >)"),
      "app::name|(std::string)");
  EXPECT_EQ(tidied("std::vector<std::pair<int, int>, std::allocator<std::pair<int, int> > >::at(unsigned long)"),
            "std::vector<...>::at|(unsigned long)");
  EXPECT_EQ(tidied("app::box::run() const::{lambda(int)#2}::operator()(int) const"),
            "app::box::run() const::{lambda(int)#2}|(int)");
}

TEST(Names, SurvivesUnbalancedBrackets) {
  EXPECT_EQ(tidied(""), "|");
  EXPECT_EQ(tidied("a<<b"), "a<<b|");
  EXPECT_EQ(tidied("a>)"), "a>)|");
  EXPECT_EQ(find_users_lambda("{lambda("), "");
}

TEST(Names, FindsTheProgramsLambdaAmongWefts) {
  EXPECT_EQ(
      find_users_lambda("void weft::detail::run_closure<weft::task_group::start<app::f(int, char)::{lambda()#1}"
                        "::operator()() const::{lambda(int)#2}>(int)::{lambda()#1}>(weft::detail::closure_storage&)"),
      "app::f(int, char)::{lambda()#1}::operator()() const::{lambda(int)#2}");
  EXPECT_EQ(find_users_lambda("void weft::detail::run_closure<app::f()::$_12>(int)"), "app::f()::$_12");
  EXPECT_EQ(tidied("app::f()::$_12::operator()(int) const"), "app::f()::$_12|(int)");
  EXPECT_EQ(find_users_lambda("void weft::detail::run_closure<weft::f()::{lambda()#1}>(int)"), "");
}

}  // namespace
}  // namespace weft::detail
