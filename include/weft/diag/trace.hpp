#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "weft/base/detail/ref.hpp"
#include "weft/base/result.hpp"
#include "weft/diag/recording.hpp"
#include "weft/io/writer.hpp"

#pragma GCC visibility push(default)

namespace weft::diag {

struct trace_options {
  /// For events that are not yet written, at 32 bytes each. Every thread has 64 KiB besides.
  std::size_t buffer_bytes = std::size_t{16} << 20U;
};

/// Writes an execution trace in Perfetto's format, from a thread of its own, until it is stopped. If the writer falls
/// behind, events are lost and the trace says so. While there is another trace, it fails with
/// `std::errc::device_or_resource_busy`.
result<recording> start_trace(io::writer out, const trace_options& options = {});

/// Keeps the latest events in memory for as long as it lives, to be written when something has gone wrong.
class [[nodiscard]] flight_recorder {
 public:
  /// It can run beside a trace. While there is another recorder, it fails with `std::errc::device_or_resource_busy`.
  static result<flight_recorder> start(const trace_options& options = {});

  flight_recorder(flight_recorder&&) noexcept;
  flight_recorder& operator=(flight_recorder&&) noexcept;
  ~flight_recorder();

  /// Writes what it holds as a trace, and goes on recording. Calls may overlap.
  result<void> write(const io::writer& out) const;

 private:
  struct state;

  explicit flight_recorder(std::unique_ptr<state> started) noexcept;

  std::unique_ptr<state> state_;
};

[[nodiscard]] bool is_tracing() noexcept;

/// Marks a scope on the goroutine's own track in a trace. From then on that track also shows what it waits for.
class [[nodiscard]] region : detail::immovable {
 public:
  explicit region(std::string_view name) noexcept;
  ~region();

 private:
  bool traced_;
};

/// Marks a moment on that track.
void log(std::string_view message) noexcept;

}  // namespace weft::diag

#pragma GCC visibility pop
