#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace weft {

/// Which of two runnable goroutines runs first. No level starves.
enum class priority : std::uint8_t { low, normal, high };

}  // namespace weft

#pragma GCC visibility pop
