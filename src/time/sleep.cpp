#include "weft/time/sleep.hpp"

#include "time/sleep_operation.hpp"

namespace weft {

void sleep(interval length) noexcept {
  if (length.positive()) {
    complete(detail::sleep_operation(length.from_now()));
  }
}

void sleep_until(time_point deadline) noexcept {
  if (deadline > now()) {
    complete(detail::sleep_operation(deadline));
  }
}

}  // namespace weft
