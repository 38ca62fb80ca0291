// What the CPU profiler and the tracer share.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "platform/futex.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/base/error.hpp"

namespace weft::detail {

/// The right to be the only one of a kind, if `held` says so.
class sole_use : immovable {
 public:
  explicit sole_use(std::atomic<bool>& taken) noexcept : taken_(taken.exchange(true) ? nullptr : &taken) {}
  ~sole_use() {
    if (held()) {
      taken_->store(false);
    }
  }

  [[nodiscard]] bool held() const noexcept { return taken_ != nullptr; }

 private:
  std::atomic<bool>* taken_;
};

/// Repeats a step on a thread of its own, which neither waits for the scheduler nor shows up in what it records.
class repeater : immovable {
 public:
  repeater() = default;
  ~repeater() { static_cast<void>(stop()); }

  /// `step` returns how long to pause before the next. Fails if there is no thread to be had.
  [[nodiscard]] error start(std::function<duration()> step);
  /// Waits for the thread. Gives what the step threw, which was then its last.
  [[nodiscard]] error stop() noexcept;

 private:
  platform::wake_event stop_bell_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace weft::detail
