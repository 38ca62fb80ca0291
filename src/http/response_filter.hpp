#pragma once

#include <concepts>
#include <utility>

#include "weft/http/handler.hpp"

namespace weft::detail {

/// Intercepts the writes and flushes of a `response_writer` during its own lifetime. Filters nest.
class response_filter : immovable {
 public:
  virtual result<std::size_t> write(const context& ctx, io::const_bytes data) = 0;
  virtual result<void> flush(const context& ctx) = 0;

  [[nodiscard]] static bool is_installed(const http::response_writer& out) noexcept { return out.filter_ != nullptr; }

 protected:
  explicit response_filter(http::response_writer& out) noexcept : out_(out), next_(std::exchange(out.filter_, this)) {}
  ~response_filter() { out_.filter_ = next_; }

  /// Calls `action`, in which `out_` bypasses this filter.
  template <std::invocable Action>
  auto call_unfiltered(Action action) {
    out_.filter_ = next_;
    const defer restore{[this] { out_.filter_ = this; }};
    return action();
  }

  http::response_writer& out_;

 private:
  response_filter* const next_;
};

}  // namespace weft::detail
