#pragma once

#include "weft/base/clock.hpp"

namespace weft::detail {

/// `GODEBUG=schedtrace=X` and `scheddetail=1`.
class scheduler_trace {
 public:
  scheduler_trace() noexcept;

  /// Returns when to call it again.
  time_point print_if_due() noexcept;

 private:
  duration period_;
  bool detailed_;
  time_point start_;
  time_point due_;
};

}  // namespace weft::detail
