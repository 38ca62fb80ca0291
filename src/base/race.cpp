#include "base/race.hpp"

#include "base/sanitizer.hpp"
#include "base/settings.hpp"
#include "weft/base/detail/fatal.hpp"

namespace weft::detail {
namespace {

[[noreturn]] void fail_half_instrumented() noexcept {
  fatal(
      "this program is built with -fsanitize=thread, but the weft that it links is not; build weft with "
      "-DCMAKE_CXX_FLAGS=-fsanitize=thread and link that");
}

/// How deeply the running fiber is hidden. It is zero across a switch, so it can belong to the thread.
constinit thread_local int hidden_depth = 0;

// This pair ignores accesses and synchronisation, and unlike the `Annotate` functions it records no stack.
void begin_ignoring() noexcept { __tsan_mutex_pre_signal(nullptr, 0); }
void end_ignoring() noexcept { __tsan_mutex_post_signal(nullptr, 0); }

}  // namespace

void refuse_half_instrumented_program() noexcept {
  if (!race_detector && under_tsan()) {
    fail_half_instrumented();
  }
}

// No atomics here: ThreadSanitizer delivers signals at each. Whoever finds the setting unread gets the same answer.
[[gnu::no_sanitize_thread]] bool tsan::follows_goroutines() noexcept {
  if constexpr (!race_detector) {
    fail_half_instrumented();
  }
  constinit static volatile int by_threads = -1;
  if (by_threads < 0) [[unlikely]] {
    by_threads = debug_setting("racethreads", 0) != 0 ? 1 : 0;
  }
  return by_threads == 0;
}

[[gnu::noinline, gnu::no_sanitize_thread]] void tsan::hide() noexcept {
  if (follows_goroutines()) {
    begin_ignoring();
    ++hidden_depth;
  }
}

[[gnu::noinline, gnu::no_sanitize_thread]] void tsan::unhide() noexcept {
  if (follows_goroutines()) {
    --hidden_depth;
    end_ignoring();
  }
}

[[gnu::noinline, gnu::no_sanitize_thread]] int tsan::lift(bool accesses_too) noexcept {
  const int depth = follows_goroutines() ? hidden_depth : 0;
  if (depth != 0 && !accesses_too) {
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);  // Writes too.
  }
  for (int i = 0; i < depth; ++i) {
    unhide();
  }
  return depth;
}

[[gnu::noinline, gnu::no_sanitize_thread]] void tsan::restore(int depth, bool accesses_too) noexcept {
  for (int i = 0; i < depth; ++i) {
    hide();
  }
  if (depth != 0 && !accesses_too) {
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  }
}

void tsan::release(const void* token, bool even_if_hidden) noexcept {
  const int depth = follows_goroutines() && even_if_hidden ? lift(true) : 0;
  __tsan_release(const_cast<void*>(token));
  restore(depth, true);
}

void tsan::acquire(const void* token, bool even_if_hidden) noexcept {
  const int depth = follows_goroutines() && even_if_hidden ? lift(true) : 0;
  __tsan_acquire(const_cast<void*>(token));
  restore(depth, true);
}

void tsan::note_write(void* memory, std::size_t size) noexcept {
  if (follows_goroutines()) {
    __tsan_write_range(memory, size);
  }
}

void tsan::forget(const void* token) noexcept {
  const race_disable_scope hidden;  // Or it would count as freeing the memory.
  __tsan_mutex_destroy(const_cast<void*>(token), 0);
}

void tsan::excuse(const void* memory, std::size_t size) noexcept {
  AnnotateBenignRaceSized(__FILE__, __LINE__, memory, size, "weft");
}

}  // namespace weft::detail
