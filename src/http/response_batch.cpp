#include "http/response_batch.hpp"

#include <array>
#include <atomic>
#include <mutex>

#include "weft/sync/mutex.hpp"

namespace weft::detail {

struct response_batch::state {
  state(const http_wire& destination, interval timeout) : wire(destination), write_timeout(timeout) {}

  /// Under `lock`.
  result<void> send() {
    if (output.empty()) {
      return {};
    }
    std::array<io::const_bytes, 1> pieces{output};
    result<void> sent = wire.send({}, pieces, write_timeout);
    if (!sent) {
      wire.transport().close();
    }
    output.clear();
    is_empty.store(true, std::memory_order_release);  // Pairs with `is_empty`: the wire is no longer in use.
    return sent;
  }

  const http_wire& wire;  ///< Used only while `output` is not empty.
  const interval write_timeout;
  std::atomic<bool> is_empty{true};
  mutex lock;  ///< Guards the rest.
  bool is_timer_armed = false;
  std::string output;
};

response_batch::response_batch(const http_wire& wire, interval write_timeout)
    : state_(std::make_shared<state>(wire, write_timeout)) {}

bool response_batch::is_empty() const noexcept { return state_->is_empty.load(std::memory_order_acquire); }

result<void> response_batch::append(std::string_view response) {
  constexpr std::size_t max_size = std::size_t{64} << 10U;
  constexpr duration max_delay = std::chrono::milliseconds(1);
  const std::scoped_lock lock(state_->lock);
  state_->output += response;
  state_->is_empty.store(state_->output.empty(), std::memory_order_relaxed);
  if (state_->output.size() >= max_size) {
    return state_->send();
  }
  if (std::exchange(state_->is_timer_armed, true)) {
    return {};
  }
  if (timer_) {
    timer_.reset(max_delay);
  } else {
    timer_ = after_func(max_delay, [shared = state_] {
      const std::scoped_lock timer_lock(shared->lock);
      shared->is_timer_armed = false;
      static_cast<void>(shared->send());
    });
  }
  return {};
}

result<void> response_batch::flush() {
  if (is_empty()) [[likely]] {
    return {};
  }
  const std::scoped_lock lock(state_->lock);
  return state_->send();
}

}  // namespace weft::detail
