#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {
class label_set;
}  // namespace detail

namespace diag {

struct label {
  std::string_view key;
  std::string_view value;
};

/// Go's `pprof.Do`: adds labels to the calling goroutine or thread until the scope ends. CPU profiles, goroutine
/// profiles and tracebacks show them, and goroutines that are started meanwhile keep them for life.
///
/// The texts are copied, and truncated at 256 bytes. A key that is already set gets the new value. Labels beyond 2 KiB
/// in all are dropped.
class [[nodiscard]] label_scope : detail::immovable {
 public:
  explicit label_scope(std::span<const label> labels);
  label_scope(std::initializer_list<label> labels) : label_scope(std::span(labels)) {}
  ~label_scope();

 private:
  detail::label_set* previous_;  ///< Holds a reference.
};

/// The caller's value for `key`.
[[nodiscard]] std::optional<std::string> get_label(std::string_view key);

}  // namespace diag
}  // namespace weft

#pragma GCC visibility pop
