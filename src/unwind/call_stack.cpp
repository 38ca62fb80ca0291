#include "unwind/call_stack.hpp"

#include <algorithm>
#include <utility>

#include "platform/crash_signals.hpp"
#include "unwind/frame_cursor.hpp"

namespace weft::detail {
namespace {

class stack_walk {
 public:
  stack_walk(call_stack& stack, stack_extent extent) noexcept : stack_(stack), extent_(extent) { stack_.clear(); }

  void run(const platform::frame_registers& start) noexcept {
    auto walk = [&] {
      frame_cursor frame(start);
      for (bool may_search = start.fp == 0; take(frame);) {
        const step_result result = frame.step();
        if (result != step_result::stepped && (result != step_result::unknown_register ||
                                               !std::exchange(may_search, false) || !frame.step_by_frame_record())) {
          return;
        }
      }
    };
    platform::survive_faults(callback(walk));
    // The outer half has been a ring.
    std::rotate(stack_.pcs.begin() + half, stack_.pcs.begin() + half + stack_.elided % half, stack_.pcs.end());
  }

  bool drops_handler = false;
  std::span<std::uintptr_t> stack_pointers;

 private:
  static constexpr std::size_t half = call_stack::capacity / 2;
  static constexpr std::size_t most_frames = std::size_t{1} << 22U;  // A corrupt stack may be a loop.

  bool take(const frame_cursor& frame) noexcept {
    const std::uintptr_t pc = frame.get_pc();
    if (frame.is_interrupted() && std::exchange(drops_handler, false)) {
      stack_.clear();
    } else if (frame.is_interrupted() && stack_.size != 0 && stack_.elided == 0) {
      --stack_.size;  // The kernel's way back from the handler.
    }
    if (stack_.size < call_stack::capacity) {
      if (!stack_pointers.empty()) {
        stack_pointers[stack_.size] = frame.get_sp();
      }
      stack_.push(pc);
      return true;
    }
    if (extent_ == stack_extent::innermost) {
      return false;
    }
    stack_.pcs[half + stack_.elided++ % half] = pc;
    return stack_.elided < most_frames;
  }

  call_stack& stack_;
  stack_extent extent_;
};

}  // namespace

[[gnu::noinline]] void capture_stack(call_stack& stack, stack_extent extent) noexcept {
  stack_walk(stack, extent).run(platform::caller_registers());
}

[[gnu::noinline]] void capture_interrupted_stack(call_stack& stack, stack_extent extent) noexcept {
  stack_walk walk(stack, extent);
  walk.drops_handler = true;
  walk.run(platform::caller_registers());
}

void capture_stack_from(const platform::frame_registers& start, call_stack& stack, stack_extent extent,
                        std::span<std::uintptr_t> stack_pointers) noexcept {
  stack_walk walk(stack, extent);
  walk.stack_pointers = stack_pointers;
  walk.run(start);
}

}  // namespace weft::detail
