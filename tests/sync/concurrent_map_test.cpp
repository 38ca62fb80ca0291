#include "weft/sync/concurrent_map.hpp"

#include <map>
#include <random>
#include <set>

#include "support/actor.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using text_map = concurrent_map<int, std::string>;

/// Few distinct values, for long probe sequences.
struct colliding_hash {
  std::size_t operator()(int key) const noexcept { return static_cast<std::size_t>(key % 5); }
};

TEST_ANYWHERE(concurrent_map, matches_a_sequential_model) {
  concurrent_map<int, int, colliding_hash> map;
  std::map<int, int> model;
  std::minstd_rand random(1);
  for (int step = 1; step <= 5000; ++step) {
    const int key = static_cast<int>(random() % 100);
    const int value = static_cast<int>(random() % 3);
    const std::optional<int> before = model.contains(key) ? std::optional(model[key]) : std::nullopt;
    std::optional<int> after = value;
    switch (random() % 7) {
      case 0:
        map.store(key, value);
        break;
      case 1:
        ASSERT_EQ(map.exchange(key, value), before);
        break;
      case 2: {
        const auto [actual, loaded] = map.load_or_store(key, value);
        after = before.value_or(value);
        ASSERT_TRUE(actual == after && loaded == before.has_value());
        break;
      }
      case 3:
        ASSERT_EQ(map.compare_exchange(key, 0, value), before == 0);
        after = before == 0 ? value : before;
        break;
      case 4:
        ASSERT_EQ(map.compare_erase(key, value), before == value);
        after = before == value ? std::nullopt : before;
        break;
      case 5:
        ASSERT_EQ(map.extract(key), before);
        after.reset();
        break;
      default:
        ASSERT_EQ(map.erase(key), before.has_value());
        after.reset();
    }
    ASSERT_EQ(map.load(key), after);
    model.erase(key);
    if (after) {
      model[key] = *after;
    }
    if (step % 1000 == 0) {
      std::map<int, int> visited;
      map.for_each([&](int visited_key, int visited_value) { visited[visited_key] = visited_value; });
      ASSERT_TRUE(visited == std::exchange(model, {}));
      map.clear();
    }
  }
}

TEST(concurrent_map, loses_no_update_during_resizes) {
  constexpr int worker_count = 8;
  constexpr int round_count = 1000;
  text_map map;
  std::atomic<int> stored_count = 0;
  map.store(-1, "0");
  in_parallel(worker_count, [&](int) {
    for (int key = 0; key < round_count; ++key) {
      stored_count += map.load_or_store(key, std::string(40, 'x')).loaded ? 0 : 1;
      std::string count;
      do {
        count = map.load(-1).value();
      } while (!map.compare_exchange(-1, count, std::to_string(std::stoi(count) + 1)));
    }
  });
  EXPECT_EQ(stored_count, round_count);
  EXPECT_EQ(map.load(-1), std::to_string(worker_count * round_count));
}

TEST(concurrent_map, readers_see_whole_values_and_each_key_once) {
  text_map map;
  const auto make_value = [](int key) { return std::string(40, static_cast<char>(key)); };
  in_parallel(8, [&](int worker) {
    std::minstd_rand random(static_cast<unsigned>(worker + 1));
    for (int step = 1; step <= 3000; ++step) {
      const int key = static_cast<int>(random() % 100);
      if (step % 500 == 0) {
        map.clear();
      } else if (step % 100 == 0) {
        std::set<int> keys;
        map.for_each([&](int visited, const std::string& value) {
          EXPECT_TRUE(keys.insert(visited).second && value == make_value(visited));
        });
      } else {
        const auto previous = step % 3 == 0   ? map.extract(key)
                              : step % 3 == 1 ? map.load(key)
                                              : map.exchange(key, make_value(key));
        EXPECT_EQ(previous.value_or(make_value(key)), make_value(key));
      }
    }
  });
}

TEST_ANYWHERE(concurrent_map, blocked_reader_retains_bounded_garbage) {
  const auto token = std::make_shared<int>(7);
  {
    concurrent_map<int, std::shared_ptr<int>> map;
    map.store(0, std::make_shared<int>(1));
    const chan<void> resume;
    const parked reader([&] {
      map.for_each([&](int, const std::shared_ptr<int>& value) {
        resume.recv();
        EXPECT_EQ(*value, 1);
        return false;
      });
    });
    const int batch_size = 64 * static_cast<int>(detail::shard_count());
    for (int index = 0; index < 40 * batch_size; ++index) {
      map.store(0, token);
    }
    EXPECT_LT(token.use_count(), 20 * batch_size);
    resume.send();
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST_ANYWHERE(concurrent_map, blocked_writer_stalls_no_reader) {
  const chan<void> resume;
  std::atomic<int> comparison_count = 0;
  // An insertion compares twice, and holds the shard's mutex the second time.
  const auto equal = [&](int first, int second) {
    if (second == 5 && ++comparison_count == 2) {
      resume.recv();
    }
    return first == second;
  };
  concurrent_map<int, int, colliding_hash, decltype(equal)> map({}, equal);
  map.store(0, 1);
  const parked writer([&] { map.store(5, 1); });
  EXPECT_EQ(map.load(0), 1);
  map.for_each([](int key, int) { EXPECT_EQ(key, 0); });
  resume.send();
}

TEST_ANYWHERE(concurrent_map, destructors_and_visitors_may_use_the_map) {
  std::atomic<bool> is_destroyed = false;
  concurrent_map<int, std::shared_ptr<void>> map;
  map.store(0, std::shared_ptr<void>(nullptr, [&](void*) { is_destroyed = !map.exchange(1, nullptr); }));
  map.for_each([&](int key, const auto&) { map.erase(key); });
  map.clear();
  EXPECT_TRUE(wait_until([&] { return is_destroyed.load(); }, [] { yield(); }));
}

TEST_IN_BUBBLE(concurrent_map, has_one_winner_in_every_schedule) {
  text_map map;
  std::atomic<int> winner_count = 0;
  wait_group group;
  for (const char* value : {"a", "b", "c"}) {
    group.go([&, value] { winner_count += map.load_or_store(1, value).loaded ? 0 : 1; });
  }
  group.wait();
  EXPECT_EQ(winner_count, 1);
  EXPECT_TRUE(map.erase(1));
}

}  // namespace
}  // namespace weft::test
