#pragma once

#include <memory>
#include <utility>

#include "weft/base/detail/ref.hpp"
#include "weft/base/result.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class recorder : immovable {
 public:
  virtual ~recorder() = default;

  /// Called once: stops, and writes what is left.
  virtual result<void> finish() = 0;
};

}  // namespace detail

namespace diag {

/// A CPU profile or a trace that is being made. Dropping it stops it too, but tells of no failure.
class [[nodiscard]] recording {
 public:
  recording() noexcept = default;
  explicit recording(std::unique_ptr<detail::recorder> active) noexcept : active_(std::move(active)) {}
  recording(recording&&) noexcept = default;
  recording& operator=(recording other) noexcept {
    std::swap(active_, other.active_);
    return *this;
  }
  ~recording() { static_cast<void>(stop()); }

  /// Returns once everything is written, with the first failure of the writer. A second call does nothing.
  result<void> stop() noexcept;

 private:
  std::unique_ptr<detail::recorder> active_;
};

}  // namespace diag
}  // namespace weft

#pragma GCC visibility pop
