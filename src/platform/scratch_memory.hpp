#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Memory straight from the kernel, which is all freed at once. Any thread may take from it, in a signal handler too,
/// and it works when `malloc` does not.
class scratch_memory : immovable {
 public:
  constexpr scratch_memory() noexcept = default;
  ~scratch_memory();

  /// Zeroed objects. Empty if the system refuses.
  template <class T>
    requires(std::is_trivially_destructible_v<T> && alignof(T) <= 16)
  [[nodiscard]] std::span<T> take(std::size_t count) noexcept {
    void* const memory = take_bytes(count * sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    return {static_cast<T*>(memory), memory != nullptr ? count : 0};
  }

  /// Empty if the system refuses.
  [[nodiscard]] std::string_view copy(std::string_view text) noexcept;

 private:
  struct block;

  [[nodiscard]] void* take_bytes(std::size_t size) noexcept;

  std::atomic<block*> newest_{nullptr};  ///< Its release publishes the block's header.
};

/// An instance that is never destroyed, for data that must outlive static destructors.
[[nodiscard]] scratch_memory& get_permanent_memory() noexcept;

}  // namespace weft::detail

#pragma GCC visibility pop
