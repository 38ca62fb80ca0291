#include "events/stack_table.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <new>

namespace weft::detail {

stack_table::stack_table(std::size_t most_entries) noexcept
    : chains_(memory_.take<std::atomic<entry*>>(std::bit_ceil(most_entries / 8 + 1))),
      room_(static_cast<std::ptrdiff_t>(most_entries)) {}

stack_table::entry* stack_table::make(std::span<const std::uintptr_t> stack, std::string_view label) noexcept {
  if (room_.fetch_sub(1, std::memory_order_relaxed) <= 0) {
    return nullptr;
  }
  const std::span<entry> place = memory_.take<entry>(1);
  const std::span<std::uintptr_t> own_stack = memory_.take<std::uintptr_t>(stack.size());
  const std::string_view own_label = memory_.copy(label);
  if (place.empty() || own_stack.size() != stack.size() || own_label.size() != label.size()) {
    return nullptr;
  }
  std::ranges::copy(stack, own_stack.begin());
  return ::new (place.data()) entry{.stack = own_stack, .label = own_label};
}

stack_table::entry& stack_table::find(std::span<const std::uintptr_t> stack, std::string_view label,
                                      std::uint64_t kind) noexcept {
  if (chains_.empty()) {
    return overflow_;
  }
  std::uint64_t hash = label.empty() ? 0 : std::hash<std::string_view>()(label);
  for (const std::uintptr_t pc : stack) {
    hash = std::rotl((hash ^ pc) * 0x9e3779b97f4a7c15U, 29);
  }
  std::atomic<entry*>& chain = chains_[hash & (chains_.size() - 1)];
  entry* made = nullptr;
  for (entry* head = chain.load(std::memory_order_acquire);;) {
    for (entry* one = head; one != nullptr; one = one->next) {
      if (one->hash == hash && one->kind == kind && one->label == label && std::ranges::equal(one->stack, stack)) {
        return *one;
      }
    }
    if (made == nullptr && (made = make(stack, label)) == nullptr) {
      return overflow_;
    }
    made->kind = kind;
    made->hash = hash;
    made->next = head;
    if (chain.compare_exchange_strong(head, made, std::memory_order_acq_rel, std::memory_order_acquire)) {
      return *made;
    }
  }
}

}  // namespace weft::detail
