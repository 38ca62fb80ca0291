#include "weft/sched/local.hpp"

#include <cxxabi.h>

#include <mutex>
#include <vector>

#include "sched/machine.hpp"

namespace weft::detail {
namespace {

struct key_registry {
  std::mutex lock;
  std::vector<std::size_t> free_indices;  // With capacity for all of them, so that freeing one cannot fail.
  std::size_t indices = 0;
  std::uint64_t serials = 0;
};

/// Never destroyed: keys may be statics themselves.
key_registry& keys() {
  static auto* const registry = new key_registry;
  return *registry;
}

/// A plain thread's values. The destructor of a `thread_local` may use a `local` after the table is gone, so the table
/// is made again, and destroyed again, as often as it is needed.
constinit thread_local local_table* thread_table = nullptr;

[[gnu::noinline]] void* find_on_thread(std::size_t index, std::uint64_t serial) noexcept {
  return thread_table != nullptr ? thread_table->find(index, serial) : nullptr;
}

[[gnu::noinline]] local_table& thread_locals() {
  constinit static char in_this_module = 0;
  if (thread_table == nullptr) {
    thread_table = new local_table;
    const auto destroy = [](void* /*unused*/) {
      thread_table->clear();
      delete std::exchange(thread_table, nullptr);
    };
    abi::__cxa_thread_atexit(destroy, nullptr, &in_this_module);
  }
  return *thread_table;
}

}  // namespace

local_key::local_key() {
  key_registry& registry = keys();
  const std::scoped_lock guard(registry.lock);
  if (registry.free_indices.empty()) {
    registry.free_indices.reserve(std::bit_ceil(registry.indices + 1));
    registry.free_indices.push_back(registry.indices++);
  }
  index_ = registry.free_indices.back();
  registry.free_indices.pop_back();
  serial_ = ++registry.serials;
}

local_key::~local_key() {
  const std::scoped_lock guard(keys().lock);
  keys().free_indices.push_back(index_);
}

void* local_key::find() const noexcept {
  const machine* const m = this_machine();
  if (m == nullptr) {
    return find_on_thread(index_, serial_);
  }
  const goroutine_extras* const extras = m->current->extras;
  return extras != nullptr ? extras->locals.find(index_, serial_) : nullptr;
}

void* local_key::adopt(local_value value) const {
  void* const address = value.get();
  if (const machine* const m = this_machine()) {
    goroutine_extras*& extras = m->current->extras;
    if (extras == nullptr) {
      extras = new goroutine_extras;
    }
    extras->locals.store(index_, serial_, std::move(value));
  } else {
    thread_locals().store(index_, serial_, std::move(value));
  }
  return address;
}

void local_table::store(std::size_t index, std::uint64_t serial, local_value value) {
  if (index >= slots_.size()) {
    slots_.resize(index + 1);
  }
  if (!slots_[index].value) {
    order_.push_back(index);
  }
  slots_[index].serial = serial;
  slots_[index].value.swap(value);  // What a key that is gone left here dies once the table is whole again.
}

void local_table::clear() noexcept {
  while (!order_.empty()) {
    const local_value dying = std::move(slots_[order_.back()].value);
    order_.pop_back();
  }
}

}  // namespace weft::detail
