// Built with -fnon-call-exceptions.
#include <cfenv>
#include <cstdio>

#include <weft/weft.hpp>

#include "support/scenario.hpp"

namespace app {

int* volatile nowhere = nullptr;
volatile int zero = 0;

[[gnu::noinline]] void write_to_nowhere(int& cleanups) {
  const weft::defer count{[&cleanups] { ++cleanups; }};
  *static_cast<volatile int*>(nowhere) = 1;
}

void recovered() {
  weft::run([] {
    std::fesetround(FE_UPWARD);
    int cleanups = 0;
    for (int i = 0; i < 3; ++i) {
      std::puts(weft::recover([&] { write_to_nowhere(cleanups); }).value().message().c_str());
      weft::yield();
    }
    if (const auto panicked = weft::recover([&] { zero = cleanups / zero; })) {
      std::puts(panicked->message().c_str());
    }
    weft::test::require(cleanups == 3, "destructors ran");
    weft::test::require(std::fegetround() == FE_UPWARD, "the rounding mode is kept");
  });
}

void uncaught() {
  weft::run([] {
    int cleanups = 0;
    write_to_nowhere(cleanups);
  });
}

}  // namespace app

int main(int argc, char** argv) {
  return weft::test::run_scenario(argc, argv, {{"recovered", app::recovered}, {"uncaught", app::uncaught}});
}
