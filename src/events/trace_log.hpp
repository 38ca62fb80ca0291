// Holds the events of an execution trace until they are read.
//
// Each thread writes to a chunk of its own, with plain stores, and trades it under a lock when it is full. A thread
// keeps its last chunk from one trace to the next, so a writer that is late for the end of a trace does no harm. Only
// the reader frees chunks, so it reads them without the lock, up to the size that their writers have published.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "platform/thread.hpp"

namespace weft::detail {

enum class trace_kind : std::uint8_t {
  create,      ///< `goroutine` is new.
  wake,        ///< `goroutine` has become runnable.
  run,         ///< The thread takes up `goroutine`, whose function is at `argument` and whose name is the text.
  park,        ///< `goroutine` waits; `argument` is the reason.
  end,         ///< `goroutine` has ended.
  idle,        ///< The thread has no goroutine.
  grant,       ///< `processor` goes to the thread `argument`.
  release,     ///< `processor` has left its thread.
  call_begin,  ///< `goroutine` is in `weft::blocking`.
  call_end,
  region_begin,  ///< On `goroutine`, or on the thread if that is 0. The text is its name.
  region_end,
  message,      ///< Likewise.
  phase_begin,  ///< Of the collector. The text is its name.
  phase_end,
  lost,  ///< The thread found no room for `argument` events.
};

struct trace_event {
  std::uint64_t cycles = 0;  ///< `record_event` sets it, and the length.
  std::uint64_t goroutine = 0;
  std::uint64_t argument = 0;
  std::int32_t processor = -1;
  std::uint16_t text_length = 0;
  trace_kind kind{};
  std::uint8_t priority_level = 0;  ///< For `run`.
};

/// Longer texts are cut.
inline constexpr std::size_t longest_trace_text = 1024;

/// Calls no `malloc`. On a worker it must run in a non-preemptible section, so that the stop signal's handler does not
/// re-enter it.
void record_event(trace_event event, std::string_view text = {}) noexcept;

enum class when_full : std::uint8_t { lose_newest, lose_oldest };

/// The reader's side. One may exist at a time for each policy, with chunks of its own. Events are recorded while it
/// does, until `stop`.
class trace_log {
 public:
  using visitor = std::function<void(platform::thread_id, const trace_event&, std::string_view text)>;

  /// It holds about `bytes`, and a chunk for each thread.
  trace_log(std::size_t bytes, when_full policy) noexcept;
  trace_log(const trace_log&) = delete;
  trace_log& operator=(const trace_log&) = delete;
  ~trace_log();

  void stop() noexcept;

  /// Visits the events so far in the order of time. Under `lose_newest` that takes them out.
  void read(const visitor& visit);

 private:
  when_full policy_;
};

}  // namespace weft::detail
