// Test programs can use it too.
#pragma once

#include <unistd.h>

#include <chrono>
#include <concepts>

namespace weft::test {

/// Calls `pause` until `holds`. False if that has not come about in far more time than it should take.
template <std::predicate Condition, std::invocable Pause>
[[nodiscard]] bool wait_until(Condition holds, Pause pause) {
  for (const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(40); !holds(); pause()) {
    if (std::chrono::steady_clock::now() > limit) {
      return false;
    }
  }
  return true;
}

/// Its pauses block the thread, so no time passes in a bubble meanwhile.
template <std::predicate Condition>
[[nodiscard]] bool wait_until(Condition holds, std::chrono::microseconds pause = std::chrono::microseconds(200)) {
  return wait_until(holds, [pause] { ::usleep(static_cast<useconds_t>(pause.count())); });
}

}  // namespace weft::test
