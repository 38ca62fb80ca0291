#pragma once

#include <atomic>
#include <memory>

#include "support/actor.hpp"
#include "weft/gc.hpp"

namespace weft::test {

struct link {
  gc::ptr<link> next;
  int value = 0;
};

/// Counts the destructions of the objects that it makes, which may outlive it.
class object_counter {
 public:
  struct member {
    member(std::shared_ptr<std::atomic<int>> count, int given) : destroyed_count(std::move(count)), value(given) {}
    member(const member&) = delete;
    ~member() { ++*destroyed_count; }

    std::shared_ptr<std::atomic<int>> destroyed_count;
    int value;
    gc::ptr<member> next;
  };

  [[nodiscard, gnu::noinline]] gc::ptr<member> make(int value = 0) const {
    return gc::make<member>(destroyed_count_, value);
  }
  [[nodiscard]] int destroyed_count() const { return *destroyed_count_; }
  [[nodiscard]] int collect_and_count() const {
    gc::collect();
    return destroyed_count();
  }

 private:
  std::shared_ptr<std::atomic<int>> destroyed_count_ = std::make_shared<std::atomic<int>>(0);
};

using counted = object_counter::member;

/// Runs one cycle after another for as long as it lives.
class continuous_collection {
 public:
  ~continuous_collection() { done_ = true; }

 private:
  std::atomic<bool> done_{false};
  actor collector_{[this] {
                     while (!done_) {
                       gc::collect();
                     }
                   },
                   runs_as::thread};
};

}  // namespace weft::test
