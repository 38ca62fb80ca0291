#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>

#include "weft/async/task.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Implements a `poll_` function with a task.
template <class T>
class nested_task {
 public:
  /// At the first stage, stores the task that `make_task` returns in `storage`. Returns the task's result, or nothing
  /// if the caller must park and call this again.
  template <std::size_t Words, std::invocable MakeTask>
  [[nodiscard]] static std::optional<T> poll(wait_room<Words>& storage, wait_stage stage, MakeTask make_task) {
    static_assert(sizeof(nested_task) <= sizeof storage);
    void* const memory = storage.bytes;
    nested_task* const self = stage == wait_stage::begin ? ::new (memory) nested_task(make_task())
                                                         : std::launder(static_cast<nested_task*>(memory));
    if (!poll_nested_task(self->innermost_, stage)) {
      return std::nullopt;
    }
    const defer destroy{[self] { std::destroy_at(self); }};
    return self->task_.promise_->take_result();
  }

 private:
  explicit nested_task(task<T> outermost) noexcept : task_(std::move(outermost)), innermost_(task_.promise_) {}

  task<T> task_;
  task_frame* innermost_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
