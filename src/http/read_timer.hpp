#pragma once

#include <cstddef>

#include "weft/base/clock.hpp"

namespace weft::detail {

/// How long a peer that is still sending has to read the last output, before the connection or stream is reset.
inline constexpr duration linger_timeout = std::chrono::milliseconds(500);

/// What a deadline is set to for a timeout, of which zero is none.
[[nodiscard]] inline time_point deadline_in(interval timeout) noexcept {
  return timeout.positive() ? timeout.from_now() : never;
}

/// Limits the total time that reads may wait for each `quantum` bytes of a body. A timeout of zero is none.
class read_timer {
 public:
  /// The quantum of a request body.
  static constexpr std::size_t server_quantum = std::size_t{16} << 10U;

  read_timer() noexcept = default;
  read_timer(interval timeout, std::size_t quantum) noexcept : timeout_(timeout), quantum_(quantum) {}

  /// Returns the deadline of the next read.
  [[nodiscard]] time_point start() noexcept {
    if (!timeout_.positive()) {
      return never;
    }
    start_time_ = now();
    return timeout_.after(start_time_ - elapsed_);
  }

  void stop(std::size_t read_size) noexcept {
    received_size_ += read_size;
    if (received_size_ >= quantum_) {
      received_size_ = 0;
      elapsed_ = {};
    } else if (read_size != 0 && timeout_.positive()) {
      elapsed_ += now() - start_time_;
    }
  }

 private:
  interval timeout_ = duration::zero();
  std::size_t quantum_ = 1;
  time_point start_time_;
  duration elapsed_{};
  std::size_t received_size_ = 0;  ///< Since `elapsed_` was zero.
};

}  // namespace weft::detail
