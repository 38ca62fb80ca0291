// Calls on a stack other than the one that a goroutine or thread began on, the default stack size, and overflow
// reports.
#include "sched/segment.hpp"

#include <cstdlib>
#include <exception>
#include <new>

#include "base/check.hpp"
#include "base/release_queue.hpp"
#include "base/sanitizer.hpp"
#include "base/text_buffer.hpp"
#include "platform/context.hpp"
#include "platform/throw_watch.hpp"
#include "sched/notify.hpp"
#include "sched/sanitizers.hpp"
#include "sched/spawn.hpp"
#include "stack/default_size.hpp"
#include "stack/guards.hpp"
#include "weft/sched/stack.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace detail {
namespace {

/// The current segment of a plain thread, or of a worker inside `on_thread_stack`. Null on the thread's own stack.
[[gnu::tls_model("initial-exec")]] constinit thread_local stack* thread_segment = nullptr;

/// While a thread runs on `thread_segment`: the top of the unused part of its own stack.
constinit thread_local std::byte* thread_stack_free_top = nullptr;

/// An aligned stack top below the frames that end at `lowest`, and below their red zone.
std::byte* get_top_below(void* lowest) noexcept {
  constexpr std::size_t red_zone = 256;
  return static_cast<std::byte*>(lowest) - red_zone - reinterpret_cast<std::uintptr_t>(lowest) % 16;
}

[[gnu::noinline]] std::byte* get_top_below_caller() noexcept { return get_top_below(__builtin_frame_address(0)); }

/// The pointer to the stack that the caller runs on. It is null on the thread's own stack.
[[gnu::noinline]] stack*& get_current_segment() noexcept {
  machine* const m = this_machine();
  return m != nullptr && m->current != nullptr && !m->on_own_stack ? m->current->running_on : thread_segment;
}

std::span<std::byte> get_segment_memory(const stack* segment) noexcept {
  return segment != nullptr ? segment->memory() : platform::this_thread_stack();
}

release_queue*& get_stack_release_queue() noexcept {
  stack* const segment = get_current_segment();
  return segment != nullptr ? segment->releases : get_thread_release_queue();
}

constexpr std::string_view stack_overflow_remedy =
    " needs a larger stack: start it with weft::go({.stack_size = BYTES}, f), make the deep call under "
    "weft::with_stack(BYTES, f), or set the default with WEFT_STACK_SIZE or weft::set_default_stack_size(BYTES)\n";

/// Says why a goroutine with no `stack_size` had a dense stack, if that applies to `segment`.
void append_stack_limit_cause(text_buffer& text, const goroutine& g, const stack& segment) noexcept {
  if (segment.next != nullptr || segment.kind != dense_stack_class) {
    return;
  }
  if (g.stack_kind == adaptive_stack_class) {
    text << "it got a small stack because " << max_adaptive_stack_count
         << " large ones were in use, or no other could be mapped\n";
  } else if (is_default_stack_size_limited()) {
    text << "the default stack is small because the process's address space is limited (ulimit -v or -d, "
            "vm.overcommit_memory=2, or mlockall)\n";
  }
}

void report_if_stack_overflow(const std::byte* address, const std::byte* stack_pointer) noexcept {
  const machine* const m = this_machine();
  const stack* const segment = get_current_segment();
  if (segment == nullptr && m == nullptr) {
    return;
  }
  const std::span<std::byte> memory = segment != nullptr ? segment->memory() : m->own_stack;
  // Code without stack probes may skip the guard, and fault in a lower mapping.
  const bool in_guard = address < memory.data() && address >= memory.data() - guard_size;
  const bool past_guard = stack_pointer < memory.data() && address >= stack_pointer && address < memory.data() &&
                          memory.data() - stack_pointer < static_cast<std::ptrdiff_t>(largest_stack);
  if (!in_guard && !past_guard) {
    // A switch makes its last pushes on one goroutine's stack after `m->current` has changed to the next.
    constexpr std::ptrdiff_t switch_frames_size = 256;
    if (m != nullptr && m->ownership.is_nonpreemptible() && std::abs(address - stack_pointer) <= switch_frames_size) {
      die({"fatal error: stack overflow\n\na goroutine", stack_overflow_remedy}, crash_scope::runtime);
    }
    return;
  }
  const goroutine* const g = m != nullptr ? m->current : nullptr;
  std::array<char, 1536> buffer;
  text_buffer advice(buffer);
  if (g != nullptr && g->extras != nullptr && !g->extras->name.empty()) {
    advice << " (" << escaped{std::string_view(g->extras->name).substr(0, 256)} << ")";
  }
  advice << stack_overflow_remedy;
  if (g != nullptr && segment != nullptr) {
    append_stack_limit_cause(advice, *g, *segment);
  }
  die({"runtime: goroutine stack exceeds ", decimal(memory.size()), "-byte limit\nfatal error: stack overflow\n\n",
       "goroutine ", decimal(g != nullptr ? g->id : 0), advice.text()},
      crash_scope::runtime);
}

/// One call on another stack. An exception is caught there and rethrown on the caller's stack, as AddressSanitizer
/// requires.
class stack_call : immovable {
 public:
  stack_call(callback body, std::span<std::byte> caller_stack) noexcept : body_(body), caller_stack_(caller_stack) {}

  void run(std::span<std::byte> memory, std::byte* top, bool leaves_thread_stack = false) {
    if (leaves_thread_stack) {
      thread_stack_free_top = get_top_below_caller();
    }
    void* fake_stack = nullptr;
    if (under_asan()) {
      __sanitizer_start_switch_fiber(&fake_stack, memory.data(), memory.size());
    }
    platform::weft_call_on_stack(this, enter, top);
    if (under_asan()) {
      __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
    }
  }

  void rethrow() const {
    if (exception_) {
      std::rethrow_exception(exception_);
    }
  }

 private:
  [[gnu::no_sanitize_address]] static void enter(void* argument) {
    auto& self = *static_cast<stack_call*>(argument);
    stack* segment = nullptr;
    if (under_asan()) {
      __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
      if (segment = get_current_segment(); segment != nullptr) {
        segment->fiber = __asan_get_current_fake_stack();
      }
    }
    self.invoke_body();
    if (segment != nullptr) {
      withdraw_fake_stack(*segment);
    }
    if (under_asan()) {
      __sanitizer_start_switch_fiber(nullptr, self.caller_stack_.data(), self.caller_stack_.size());
    }
  }

  [[gnu::noinline]] void invoke_body() {
    try {
      platform::call_watched<callback>([](callback& body) { body(); }, body_);
    } catch (...) {
      exception_ = std::current_exception();
      if (!exception_) {
        throw;  // The thread is exiting.
      }
    }
  }

  callback body_;
  std::span<std::byte> caller_stack_;
  std::exception_ptr exception_;
};

/// Holds a segment, and makes it the caller's current stack.
class segment_scope : immovable {
 public:
  explicit segment_scope(stack_class kind) : outer_(get_current_segment()) {
    const nonpreemptible_section scope;
    inner_ = scope.p != nullptr ? scope.p->stacks.take(kind) : take_shared_stack(kind);
    if (inner_ != nullptr) {
      inner_->next = outer_;
      inner_->fiber = outer_ != nullptr ? outer_->fiber : nullptr;
      enter_stack(*inner_);
      forget_stack_history(*inner_);
    }
  }

  ~segment_scope() {
    if (inner_ == nullptr) {
      return;
    }
    const race_disable_scope race_disabled;
    get_current_segment() = outer_;
    leave_stack(*inner_);
    if (const nonpreemptible_section scope; scope.p != nullptr) {
      scope.p->stacks.give(*inner_);
    } else {
      give_shared_stack(*inner_);
    }
  }

  [[nodiscard]] stack* get_inner() const noexcept { return inner_; }

 private:
  stack* const outer_;
  stack* inner_;
};

}  // namespace

void prepare_stacks() noexcept {
  static_cast<void>(get_initial_stack_class());
  platform::handle_faults(report_if_stack_overflow);
  locate_release_queue.store(get_stack_release_queue, std::memory_order_relaxed);
}

void call_on_segment(std::size_t bytes, callback body) {
  constexpr std::size_t runtime_frames_size = 4096;
  const stack_class kind =
      stack_class_for_request(bytes <= largest_stack - runtime_frames_size ? bytes + runtime_frames_size : bytes);
  if (this_machine() == nullptr) {
    ensure_started();
    thread_local const platform::alternate_stack signal_stack;
  }
  stack* const outer = get_current_segment();
  auto call_without_outer_guard = [&] {
    // Only a running stack may keep an `mprotect` guard, or parked goroutines could exhaust the process's mappings.
    leave_stack(*outer);
    const defer restore{[outer] {
      const nonpreemptible_section scope;
      enter_stack(*outer);
    }};
    body();
  };
  stack_call call(guards_are_scarce && outer != nullptr ? callback(call_without_outer_guard) : body,
                  get_segment_memory(outer));
  {
    const segment_scope segment(kind);
    if (segment.get_inner() == nullptr) {
      throw std::bad_alloc();
    }
    get_current_segment() = segment.get_inner();
    call.run(segment.get_inner()->memory(), segment.get_inner()->top(), outer == nullptr);
  }
  call.rethrow();
}

void call_on_thread_stack(callback body) {
  const stack* const segment = get_current_segment();
  if (segment == nullptr) {
    body();
    return;
  }
  const thread_lock stay_on_thread;
  machine* const m = this_machine();
  const bool leaves_goroutine_stack = m != nullptr && !m->on_own_stack;
  stack* const previous_segment = std::exchange(thread_segment, nullptr);
  std::byte* const previous_free_top = thread_stack_free_top;
  const defer restore{[&] {
    thread_segment = previous_segment;
    thread_stack_free_top = previous_free_top;
    if (leaves_goroutine_stack) {
      m->on_own_stack = false;
    }
  }};
  if (leaves_goroutine_stack) {
    // The scheduler's frames are above its saved context, and it cannot run under the `thread_lock`.
    thread_stack_free_top = get_top_below(m->scheduler_context.load(std::memory_order_relaxed));
    m->on_own_stack = true;
  }
  stack_call call(body, segment->memory());
  call.run(platform::this_thread_stack(), thread_stack_free_top);
  call.rethrow();
}

}  // namespace detail

std::size_t default_stack_size() noexcept {
  static_cast<void>(detail::get_initial_stack_class());
  return size_of(detail::default_stack_class.load(std::memory_order_relaxed));
}

void set_default_stack_size(std::size_t bytes) {
  const detail::stack_class initial = detail::get_initial_stack_class();
  detail::default_stack_class.store(bytes == 0 ? initial : detail::stack_class_for_request(bytes),
                                    std::memory_order_relaxed);
}

std::size_t stack_remaining() noexcept {
  const std::span<std::byte> memory = detail::get_segment_memory(detail::get_current_segment());
  const auto* const frame = static_cast<const std::byte*>(__builtin_frame_address(0));
  const bool is_in_range = frame >= memory.data() && frame <= memory.data() + memory.size();
  return is_in_range ? static_cast<std::size_t>(frame - memory.data()) : 0;
}

}  // namespace weft
