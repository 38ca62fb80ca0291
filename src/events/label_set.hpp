// The labels of a profile's sample, as one string: each key and each value follows its size, in two bytes.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Longer keys and values are truncated.
inline constexpr std::size_t max_label_text_size = 256;
/// The limit for the encoded labels of one goroutine.
inline constexpr std::size_t max_label_set_size = 2048;

/// Encodes labels with no allocation, so a signal handler can use it. It drops a label that does not fit.
class label_buffer {
 public:
  void append(std::string_view key, std::string_view value) noexcept;
  /// `encoded` is the text of another buffer.
  void append_encoded(std::string_view encoded) noexcept;
  void clear() noexcept { size_ = 0; }

  [[nodiscard]] std::string_view get_text() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::size_t size_ = 0;
  std::array<char, max_label_set_size + 2 * max_label_text_size> bytes_;  ///< With space for a name and a state.
};

/// Removes a key or a value from the start of `encoded`, and returns it.
[[nodiscard]] std::string_view take_label_text(std::string_view& encoded) noexcept;

template <std::invocable<std::string_view, std::string_view> Visit>
void for_each_label(std::string_view encoded, Visit visit) {
  while (!encoded.empty()) {
    const std::string_view key = take_label_text(encoded);
    visit(key, take_label_text(encoded));
  }
}

/// Shared by a goroutine and those that it starts.
class label_set final : public counted {
 public:
  explicit label_set(std::string_view text) : encoded(text) {}

  const std::string encoded;
};

/// The labels of one goroutine or thread. Only its owner changes it; a signal handler or an inspector may read it.
class label_slot : immovable {
 public:
  constexpr label_slot() noexcept = default;

  /// Returns the previous set. The release publishes the new one to an inspector.
  ref<label_set> exchange(ref<label_set> labels) noexcept {
    ref<label_set> previous(current_.load(std::memory_order_relaxed));
    current_.store(labels.detach(), std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return previous;
  }

  /// For the owner.
  [[nodiscard]] ref<label_set> share() const noexcept {
    label_set* const labels = current_.load(std::memory_order_relaxed);
    if (labels != nullptr) {
      labels->retain();
    }
    return ref(labels);
  }

  [[nodiscard]] std::string_view get_encoded() const noexcept {
    const label_set* const labels = current_.load(std::memory_order_acquire);
    return labels != nullptr ? std::string_view(labels->encoded) : std::string_view();
  }

 private:
  std::atomic<label_set*> current_{nullptr};  ///< Holds a reference, which the owner releases with `exchange`.
};

}  // namespace weft::detail

#pragma GCC visibility pop
