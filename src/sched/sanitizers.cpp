#include "sched/sanitizers.hpp"

#include <array>
#include <mutex>

#include "base/race.hpp"
#include "base/sanitizer.hpp"
#include "base/text_buffer.hpp"
#include "platform/memory.hpp"
#include "platform/modules.hpp"

#if WEFT_RACE_DETECTOR
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __tsan_func_entry(void* return_address);
extern "C" void __tsan_func_exit(void* unused);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace weft::detail {
namespace {

constexpr unsigned switch_orders_nothing = 1;  // __tsan_switch_to_fiber_no_sync

constinit char runtime_token = 0;

/// Keeps the fake stack that a `stack` names from being destroyed. The exit cannot stop every goroutine.
constinit spin_lock fake_stacks_lock;

/// A report shows the stack that made a fiber. So it is made from an empty one, which seems to be called from `site`.
[[gnu::noinline]] void* create_fiber_at([[maybe_unused]] const void* site, void* creator) noexcept {
  void* const caller = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(creator, switch_orders_nothing);
#if WEFT_RACE_DETECTOR
  __tsan_func_entry(const_cast<void*>(site));
#endif
  void* const made = __tsan_create_fiber(0);
#if WEFT_RACE_DETECTOR
  __tsan_func_exit(nullptr);
#endif
  __tsan_switch_to_fiber(caller, switch_orders_nothing);
  return made;
}

[[maybe_unused]] void* create_fiber(const machine& m, const goroutine& g) noexcept {
  const void* const site = origin_of(g).site;
  void* const fiber = create_fiber_at(site != nullptr ? site : this_instruction(), m.creator_fiber);
  std::array<char, 64> name{};  // ThreadSanitizer keeps no more.
  text_buffer text(std::span<char>{name.data(), name.size() - 1});
  text << "goroutine " << g.id;
  if (g.extras != nullptr && !g.extras->name.empty()) {
    text << " (" << escaped{g.extras->name} << ")";
  }
  __tsan_set_fiber_name(fiber, name.data());
  return fiber;
}

/// AddressSanitizer moves locals to a fake stack. The real one points to each frame there that is in use.
[[gnu::no_sanitize_address]] void show_fake_frames(void* fake_stack, const void* lowest, const void* top) noexcept {
  for (const auto* word = static_cast<void* const*>(lowest); word != top; ++word) {
    void* begin = nullptr;
    void* end = nullptr;
    if (__asan_addr_is_in_fake_stack(fake_stack, *word, &begin, &end) != nullptr) {
      __lsan_register_root_region(begin, static_cast<std::size_t>(static_cast<char*>(end) - static_cast<char*>(begin)));
    }
  }
}

void show_stack_to_leak_check(const goroutine& g) noexcept {
  const auto* const context = static_cast<const std::byte*>(g.context.load(std::memory_order_acquire));
  if (is_stackless(context)) {
    return;
  }
  for (const stack* segment = g.running_on; segment != nullptr; segment = segment->next) {
    const std::byte* const lowest = context >= segment->bottom && context < segment->top() ? context : segment->bottom;
    __lsan_register_root_region(lowest, static_cast<std::size_t>(segment->top() - lowest));
    if (under_asan()) {
      const std::scoped_lock guard(fake_stacks_lock);
      show_fake_frames(segment->fiber, lowest, segment->top());
    }
  }
}

}  // namespace

void tell_sanitizers_of_runtime() noexcept {
  refuse_half_instrumented_program();
  race_release(&runtime_token);
}

void tell_sanitizers_of_thread(machine& m) noexcept {
  if constexpr (race_detector) {
    m.own_fiber = __tsan_get_current_fiber();
    m.creator_fiber = __tsan_create_fiber(0);
    __tsan_set_fiber_name(m.creator_fiber, "weft::go");
    // The goroutines of one thread share these, `errno` among them, and never at the same time.
    race_excuse(&m, sizeof m);
    platform::for_each_thread_local_block([](std::span<std::byte> block) { race_excuse(block.data(), block.size()); });
  }
}

void tell_sanitizers_of_thread_end(machine& m) noexcept {
  if constexpr (race_detector) {
    __tsan_destroy_fiber(m.creator_fiber);
  }
}

machine* sanitized_jump(machine& m, platform::context_slot& save, void* target,
                        void (*entry)(void*) noexcept) noexcept {
  const goroutine* const next = m.current;
  void* const top = next != nullptr ? next->running_on->top() : nullptr;
  void* fake_stack = nullptr;
  int hidden = 0;
  if constexpr (race_detector) {
    if (next != nullptr && target == nullptr) {
      forget_stack_history(*next->running_on);
      next->running_on->fiber = create_fiber(m, *next);
    }
    if (m.releases_stack_at != nullptr) {
      race_release(m.ended);
    }
    race_release(&m);
    void* const fiber = next != nullptr ? next->running_on->fiber : m.own_fiber;
    const unsigned flags = races_are_between_goroutines() ? switch_orders_nothing : 0;
    hidden = tsan::lift(true);
    __tsan_switch_to_fiber(fiber, flags);
  } else {
    if (m.ended != nullptr) {
      withdraw_fake_stack(*m.ended->running_on);
    }
    const std::span<std::byte> memory = next != nullptr ? next->running_on->memory() : m.own_stack;
    __sanitizer_start_switch_fiber(m.ended != nullptr ? nullptr : &fake_stack, memory.data(), memory.size());
  }
  // Not through `jump`: from here to the switch there may be no instrumented access and no call that returns.
  void* const resumed_on = target != nullptr ? platform::weft_switch_context(&save, target, &m)
                                             : platform::weft_start_context(&save, top, &m, entry);
  if constexpr (race_detector) {
    tsan::restore(hidden, true);
  } else {
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  }
  return static_cast<machine*>(resumed_on);
}

void tell_sanitizers_of_start(machine& m) noexcept {
  if constexpr (race_detector) {
    race_disable();  // It begins inside a non-preemptible section.
    race_acquire(&runtime_token);
    race_acquire(m.current);
  } else if (under_asan()) {
    __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
    m.current->running_on->fiber = __asan_get_current_fake_stack();
  }
}

void tell_sanitizers_of_end(machine& m, const goroutine& ended) noexcept {
  if constexpr (race_detector) {
    __tsan_destroy_fiber(ended.running_on->fiber);
  } else if (under_asan()) {
    // The last frames never returned, so their red zones are still poisoned.
    auto* const lowest = static_cast<std::byte*>(m.last_context.load(std::memory_order_relaxed));
    __asan_unpoison_memory_region(lowest, static_cast<std::size_t>(ended.running_on->top() - lowest));
  }
}

// ThreadSanitizer has no call for this. But it forgets the accesses and the locks in a range that is to be unmapped
// before it asks the kernel, which refuses an address that is not a page's. So the stack and its guard stay as they
// are.
void forget_stack_history(const stack& reused) noexcept {
  if (races_are_between_goroutines()) {
    const std::size_t margin = platform::page_size() - sizeof(void*);  // In the guard.
    static_cast<void>(platform::unmap_memory(reused.bottom - margin, margin + size_of(reused.kind)));
  }
}

void withdraw_fake_stack(stack& owner) noexcept {
  const std::scoped_lock guard(fake_stacks_lock);
  owner.fiber = nullptr;
}

void show_stacks_to_leak_check() noexcept {
  if (under_lsan()) {
    for_each_descriptor(show_stack_to_leak_check);
  }
}

}  // namespace weft::detail
