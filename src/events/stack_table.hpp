// What every profile is made of: sums, by call stack and label.
//
// A hash table whose entries are only ever added, each by a compare-and-swap at the head of its chain. It takes no
// lock and does not call `malloc`, so a signal handler may add to it while it is being read.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>

#include "platform/scratch_memory.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

class stack_table : immovable {
 public:
  static constexpr std::size_t value_count = 4;

  struct entry {
    void add(std::size_t value, std::int64_t amount) noexcept {
      values[value].fetch_add(amount, std::memory_order_relaxed);
    }
    [[nodiscard]] std::int64_t read(std::size_t value) const noexcept {
      return values[value].load(std::memory_order_relaxed);
    }

    std::span<const std::uintptr_t> stack;
    std::string_view label;
    std::uint64_t kind = 0;
    std::uint64_t hash = 0;
    entry* next = nullptr;
    std::array<std::atomic<std::int64_t>, value_count> values{};
  };

  /// Past `most_entries`, or without memory, new stacks all count as one that is empty.
  explicit stack_table(std::size_t most_entries = 100'000) noexcept;

  /// Adds it if it is new. It lasts as long as the table. Entries of different kinds stay apart, but look alike.
  [[nodiscard]] entry& find(std::span<const std::uintptr_t> stack, std::string_view label = {},
                            std::uint64_t kind = 0) noexcept;

  template <std::invocable<const entry&> Visit>
  void for_each(Visit visit) const {
    visit(overflow_);
    for (const std::atomic<entry*>& chain : chains_) {
      for (const entry* one = chain.load(std::memory_order_acquire); one != nullptr; one = one->next) {
        visit(*one);
      }
    }
  }

 private:
  [[nodiscard]] entry* make(std::span<const std::uintptr_t> stack, std::string_view label) noexcept;

  scratch_memory memory_;
  std::span<std::atomic<entry*>> chains_;  ///< The release of a head publishes its entry.
  std::atomic<std::ptrdiff_t> room_;
  entry overflow_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
