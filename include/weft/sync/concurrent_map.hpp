#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/sync/detail/concurrent_table.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// Go's `sync.Map`, typed. Any number of goroutines and threads may use it at once, and each operation on a key is
/// atomic. A read takes no lock, and writes no cache line that other cores use.
///
/// Values are copied out. A replaced or erased one is destroyed later: by another operation, within a few seconds by a
/// goroutine of the runtime, or by the map's destructor.
template <std::move_constructible Key, std::copy_constructible Value, class Hash = std::hash<Key>,
          class Equal = std::equal_to<Key>>
class concurrent_map : detail::immovable {
 public:
  struct load_or_store_result {
    Value value;
    bool loaded;  ///< False if `value` has just been stored.
  };

  concurrent_map() = default;
  explicit concurrent_map(Hash hash, Equal equal = Equal()) : hash_(std::move(hash)), equal_(std::move(equal)) {}

  [[nodiscard]] std::optional<Value> load(const Key& key) const {
    const std::uint64_t hash = begin_operation(key);
    detail::era_guard guard(table_.get_domain());
    const detail::concurrent_entry* const found = find(guard, hash, key).entry;
    return found != nullptr ? std::optional<Value>(std::in_place, downcast(*found).value) : std::nullopt;
  }

  void store(Key key, Value value) {
    upsert(make_entry(std::move(key), std::move(value)), [](const Value&) { return true; });
  }

  /// Stores `value`, and returns the one that it has replaced.
  std::optional<Value> exchange(Key key, Value value) {
    std::optional<Value> previous;
    if (upsert(make_entry(std::move(key), std::move(value)), copy_into(previous)) == outcome::inserted) {
      previous.reset();
    }
    return previous;
  }

  /// Returns the existing value if there is one. Otherwise it stores `value`, and returns that.
  load_or_store_result load_or_store(const Key& key, Value value)
    requires std::copy_constructible<Key>
  {
    std::optional<Value> existing = load(key);
    if (!existing) {
      upsert(make_entry(Key(key), Value(value)), [&](const Value& current) { return !copy_into(existing)(current); });
    }
    return {existing ? std::move(*existing) : std::move(value), existing.has_value()};
  }

  /// Stores `desired` if the key is present and its value equals `expected`. True if it did.
  bool compare_exchange(Key key, const Value& expected, Value desired)
    requires std::equality_comparable<Value>
  {
    entry_pointer replacement = make_entry(std::move(key), std::move(desired));
    return replace_if(replacement->hash, replacement->key, replacement,
                      [&](const Value& current) { return current == expected; }) == outcome::replaced;
  }

  /// True if the key was present.
  bool erase(const Key& key) {
    return erase_if(key, [](const Value&) { return true; });
  }

  /// Erases the key if its value equals `expected`. True if it did.
  bool compare_erase(const Key& key, const Value& expected)
    requires std::equality_comparable<Value>
  {
    return erase_if(key, [&](const Value& current) { return current == expected; });
  }

  /// Erases the key, and returns its value.
  std::optional<Value> extract(const Key& key) {
    std::optional<Value> previous;
    if (!erase_if(key, copy_into(previous))) {
      previous.reset();
    }
    return previous;
  }

  /// Calls `visit(key, value)` for each entry, in no particular order, until that returns false. It may also return
  /// nothing, wait, and use the map. No key is visited twice, but concurrent changes may or may not be seen.
  template <std::invocable<const Key&, const Value&> Visit>
  void for_each(Visit&& visit) const {
    for (std::size_t shard_index = 0; shard_index < table_.get_shard_count(); ++shard_index) {
      detail::era_guard guard(table_.get_domain());
      const std::vector<const detail::concurrent_entry*> entries = table_.list_entries(guard, shard_index);
      for (std::size_t index = 0; index < entries.size(); ++index) {
        const entry& current = downcast(*entries[index]);
        if (is_duplicate(entries, index)) {
          continue;
        }
        if constexpr (std::is_void_v<std::invoke_result_t<Visit&, const Key&, const Value&>>) {
          std::invoke(visit, current.key, current.value);
        } else if (!std::invoke(visit, current.key, current.value)) {
          return;
        }
      }
    }
  }

  /// Erases every key that is present during the whole call. It is not atomic across keys.
  void clear() { table_.clear(); }

 private:
  struct entry final : detail::concurrent_entry {
    entry(Key&& initial_key, Value&& initial_value) : key(std::move(initial_key)), value(std::move(initial_value)) {}

    const Key key;
    const Value value;
  };
  using entry_pointer = std::unique_ptr<entry>;

  enum class outcome : std::uint8_t { absent, rejected, replaced, inserted };

  [[nodiscard]] static const entry& downcast(const detail::concurrent_entry& base) noexcept {
    return static_cast<const entry&>(base);
  }

  /// A condition that is always true, and keeps the value that it saw last.
  [[nodiscard]] static auto copy_into(std::optional<Value>& destination) noexcept {
    return [&destination](const Value& current) {
      destination.emplace(current);
      return true;
    };
  }

  /// Returns the hash of `key`.
  [[nodiscard]] std::uint64_t begin_operation(const Key& key) const {
    detail::scheduling_point();
    return detail::concurrent_table::mix_hash(hash_(key));
  }

  [[nodiscard]] entry_pointer make_entry(Key&& key, Value&& value) const {
    auto created = std::make_unique<entry>(std::move(key), std::move(value));
    created->hash = begin_operation(created->key);
    return created;
  }

  [[nodiscard]] detail::concurrent_table::position find(detail::era_guard& guard, std::uint64_t hash,
                                                        const Key& key) const {
    return table_.find(guard, hash,
                       [&](const detail::concurrent_entry& other) { return equal_(downcast(other).key, key); });
  }

  [[nodiscard]] bool is_duplicate(const std::vector<const detail::concurrent_entry*>& entries,
                                  std::size_t index) const {
    for (std::size_t other = index; other-- > 0 && entries[other]->hash == entries[index]->hash;) {
      if (equal_(downcast(*entries[other]).key, downcast(*entries[index]).key)) {
        return true;
      }
    }
    return false;
  }

  /// Moves `replacement`, which is null for an erasure, into the key's slot if the value there satisfies `condition`.
  template <std::predicate<const Value&> Condition>
  outcome replace_if(std::uint64_t hash, const Key& key, entry_pointer& replacement, const Condition& condition) {
    for (;;) {
      {
        detail::era_guard guard(table_.get_domain());
        const detail::concurrent_table::position found = find(guard, hash, key);
        if (found.entry == nullptr || !condition(downcast(*found.entry).value)) {
          return found.entry == nullptr ? outcome::absent : outcome::rejected;
        }
        if (detail::concurrent_table::try_replace(guard, found, replacement.get())) {
          static_cast<void>(replacement.release());
          return outcome::replaced;
        }
      }
      const std::scoped_lock wait_for_resize(table_.get_mutex(hash));
    }
  }

  template <std::predicate<const Value&> Condition>
  bool erase_if(const Key& key, const Condition& condition) {
    entry_pointer none;
    return replace_if(begin_operation(key), key, none, condition) == outcome::replaced;
  }

  /// `replace_if`, or an insertion if the key is absent.
  template <std::predicate<const Value&> Condition>
  outcome upsert(entry_pointer created, const Condition& condition) {
    for (const std::uint64_t hash = created->hash;;) {
      if (const outcome replaced = replace_if(hash, created->key, created, condition); replaced != outcome::absent) {
        return replaced;
      }
      // The guard may run the destructors of values, so it outlives the lock. It starts later, since a lock may wait.
      std::optional<detail::era_guard> guard;
      const std::scoped_lock lock(table_.get_mutex(hash));
      if (find(guard.emplace(table_.get_domain()), hash, created->key).entry == nullptr) {
        table_.insert(*guard, *created);
        static_cast<void>(created.release());
        return outcome::inserted;
      }
    }
  }

  detail::concurrent_table table_;
  [[no_unique_address]] Hash hash_;
  [[no_unique_address]] Equal equal_;
};

}  // namespace weft

#pragma GCC visibility pop
