#pragma once

#include "weft/base/clock.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// Never returns early. With a length of zero or less it returns at once, without yielding.
void sleep(interval length) noexcept;
void sleep_until(time_point deadline) noexcept;

}  // namespace weft

#pragma GCC visibility pop
