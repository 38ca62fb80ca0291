#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/base/detail/list.hpp"
#include "weft/base/detail/race.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/shard.hpp"
#include "weft/sync/mutex.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

/// Something whose contents grow old. While it has any, the runtime ages it every couple of seconds.
class aging : public counted, public list_link<aging> {
 public:
  /// Drops what was old already, and makes the rest old. True if anything is left. For the runtime's goroutine.
  bool take_turn_at_aging() noexcept;

  /// Waits for what the runtime is dropping, unless that is what has led here, and drops the rest.
  void clear() noexcept;

  /// Call it after adding to the contents.
  void enlist() noexcept {
    if (!enlisted_.load(std::memory_order_relaxed)) [[unlikely]] {
      enlist_slowly();
    }
  }

 private:
  friend class ager;

  virtual bool age() noexcept = 0;
  void enlist_slowly() noexcept;

  mutex turn_;
  std::atomic<std::uint64_t> turn_holder_{0};  ///< A goroutine's id. It matters only to that goroutine.
  std::atomic<bool> enlisted_{false};          ///< The list holds a reference.
};

template <class T>
class pool_state final : public aging {
 public:
  [[nodiscard]] std::optional<T> take() {
    const race_disable_scope hidden;
    std::optional<T> found;
    const std::size_t own = shard_hint();
    for (std::size_t i = 0; i <= mask_ && !found; ++i) {
      shard& one = shards_[(own + i) & mask_];
      if (one.has_items.load(std::memory_order_relaxed)) {
        const std::scoped_lock hold(one.lock);
        if (std::vector<entry>& items = one.young.empty() ? one.old : one.young; !items.empty()) {
          items.back().stamp.redeem();
          const race_enable_sync_scope seen;
          found.emplace(std::move(items.back().item));
          items.pop_back();
        }
        one.has_items.store(!one.young.empty() || !one.old.empty(), std::memory_order_relaxed);
      }
    }
    return found;
  }

  void give(T&& item) {
    {
      const race_disable_scope hidden;
      shard& own = shards_[shard_hint() & mask_];
      const std::scoped_lock hold(own.lock);
      race_stamp stamp = race_stamp::take();
      const race_enable_sync_scope seen;
      own.young.emplace_back(std::move(item), std::move(stamp));
      own.has_items.store(true, std::memory_order_relaxed);
    }
    enlist();
  }

 private:
  bool age() noexcept override {
    bool any_left = false;
    for (std::size_t i = 0; i <= mask_; ++i) {
      std::vector<entry> dropped;  // Destroyed after the lock is released.
      const race_disable_scope hidden;
      const std::scoped_lock hold(shards_[i].lock);
      dropped.swap(shards_[i].old);
      shards_[i].old.swap(shards_[i].young);
      any_left = any_left || !shards_[i].old.empty();
      for (entry& one : dropped) {
        one.stamp.redeem();
      }
    }
    return any_left;
  }

  /// As in Go, a `put` is ordered before the `get` of that same object, and no other.
  struct entry {
    entry(T&& given, race_stamp put) : item(std::move(given)), stamp(std::move(put)) {}

    T item;
    [[no_unique_address]] race_stamp stamp;
  };

  struct alignas(cache_line) shard {
    spin_lock lock;
    std::atomic<bool> has_items{false};  ///< A hint, to pass over empty shards without writing to them.
    std::vector<entry> young;
    std::vector<entry> old;
  };

  const std::size_t mask_ = shard_count() - 1;
  const std::unique_ptr<shard[]> shards_ = std::make_unique<shard[]>(mask_ + 1);
};

}  // namespace detail

/// Go's `sync.Pool`: objects that are costly to make, kept for reuse with a part for each core. One that nobody has
/// wanted for a few seconds is destroyed.
template <std::move_constructible T>
class pool : detail::immovable {
 public:
  /// `get` gives `T()` when the pool is empty.
  pool()
    requires std::default_initializable<T>
      : pool([] { return T(); }) {}

  /// `get` calls `make` when the pool is empty, from any number of goroutines at once.
  explicit pool(std::function<T()> make) : make_(std::move(make)) {}

  ~pool() { state_->clear(); }

  [[nodiscard]] T get() {
    std::optional<T> found = state_->take();
    return found ? std::move(*found) : make_();
  }

  /// Empty if the pool is.
  [[nodiscard]] std::optional<T> try_get() { return state_->take(); }

  /// A null pointer is ignored.
  void put(T item) {
    if constexpr (std::is_pointer_v<T> || requires {
                    typename T::element_type;
                    item == nullptr;
                  }) {
      if (item == nullptr) {
        return;
      }
    }
    state_->give(std::move(item));
  }

 private:
  std::function<T()> make_;
  detail::ref<detail::pool_state<T>> state_{new detail::pool_state<T>};
};

}  // namespace weft

#pragma GCC visibility pop
