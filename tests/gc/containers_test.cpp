#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "gc/helpers.hpp"

namespace weft {
namespace {

using test::counted;
using test::object_counter;

std::string long_text(std::size_t number) { return "more than fits in a string itself: " + std::to_string(number); }

TEST(Containers, CyclesThroughThemAreCollected) {
  struct owner {
    gc::ptr<counted> witness;
    gc::vector<gc::ptr<owner>> list;
    gc::map<std::string, gc::ptr<owner>> table;
    gc::function<int()> callback;
  };
  const object_counter objects;
  auto object = gc::make<owner>(objects.make(4));
  object->list.push_back(object);
  object->table[long_text(0)] = object;
  object->callback = [object] { return object->witness->value; };
  EXPECT_EQ(objects.collect_and_count(), 0);
  EXPECT_EQ(object->list.at(0)->table.at(long_text(0))->callback(), 4);
  object.reset();
  EXPECT_EQ(objects.collect_and_count(), 1);
}

TEST(Containers, ElementsAreDestroyedOnceWhereverTheContainerLies) {
  const auto token = std::make_shared<int>();
  struct owner {
    gc::vector<std::shared_ptr<int>> list;
    gc::map<int, std::shared_ptr<int>> table;
  };
  {
    owner local;
    for (int i = 0; i < 100; ++i) {
      local.list.push_back(token);
      local.table[i] = token;
    }
    const auto managed = gc::make<owner>(local);
    gc::collect();
    EXPECT_EQ(token.use_count(), 401);
  }
  gc::collect();
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Vector, AgreesWithTheStandardOne) {
  std::minstd_rand random(1);
  gc::vector<std::string> ours;
  std::vector<std::string> theirs;
  for (std::size_t step = 0; step < 3000; ++step) {
    const std::size_t choice = random() % 8;
    const auto at = static_cast<std::ptrdiff_t>(random() % (theirs.size() + 1));
    const std::size_t count = random() % 40;
    const auto apply = [&](auto& list) {
      if (choice < 2 || list.empty()) {
        list.push_back(long_text(step));
      } else if (choice == 2) {
        list.push_back(list.front());
      } else if (choice == 3) {
        list.insert(list.begin() + at, count % 4, list.back());
      } else if (choice == 4) {
        list.erase(list.begin() + at / 2, list.begin() + at);
      } else if (choice == 5) {
        list.resize(count);
      } else if (choice == 6) {
        list.pop_back();
        list.shrink_to_fit();
      } else {
        list = std::remove_cvref_t<decltype(list)>(list);
      }
    };
    apply(ours);
    apply(theirs);
    ASSERT_TRUE(std::ranges::equal(ours, theirs)) << "step " << step;
  }
  EXPECT_THROW(static_cast<void>(ours.at(ours.size())), std::out_of_range);
  EXPECT_THROW(ours.reserve(SIZE_MAX), std::length_error);
}

struct poor_hash {
  std::size_t operator()(std::size_t key) const noexcept { return key % 37; }
};

TEST(Map, AgreesWithTheStandardOneEvenWithAPoorHash) {
  std::minstd_rand random(2);
  gc::map<std::size_t, std::string, poor_hash> ours;
  std::map<std::size_t, std::string> theirs;
  for (std::size_t step = 0; step < 20'000; ++step) {
    const std::size_t key = random() % (step / 10 + 1);
    if (const std::size_t choice = random() % 5; choice == 0) {
      ASSERT_EQ(ours.insert_or_assign(key, long_text(step)).second,
                theirs.insert_or_assign(key, long_text(step)).second);
    } else if (choice == 1) {
      ASSERT_EQ(ours[key], theirs[key]);
    } else if (choice == 2) {
      ASSERT_EQ(ours.erase(key), theirs.erase(key));
    } else if (choice == 3 && !ours.empty()) {
      ASSERT_EQ(theirs.erase(ours.begin()->first), 1U);
      ours.erase(ours.begin());
      ASSERT_EQ(std::distance(ours.begin(), ours.end()), std::ssize(theirs));
    } else {
      ASSERT_EQ(ours.contains(key), theirs.contains(key));
    }
  }
  const auto is_odd = [](const auto& element) { return element.first % 2 != 0; };
  EXPECT_EQ(gc::erase_if(ours, is_odd), std::erase_if(theirs, is_odd));
  EXPECT_TRUE(decltype(theirs)(ours.begin(), ours.end()) == theirs);
  EXPECT_TRUE(decltype(ours)(ours) == ours);
  ours.clear();
  EXPECT_TRUE(ours.begin() == ours.end());
  EXPECT_THROW(static_cast<void>(ours.at(0)), std::out_of_range);
}

// If each search for the first began at the table's start, this would take minutes.
TEST(Map, IsDrainedFromItsBeginningInLinearTime) {
  const int count = test::scaled(1'000'000);
  gc::map<int, int> table;
  for (int key = 0; key < count; ++key) {
    table[key] = 1;
  }
  int drained = 0;
  for (; drained < count / 2; table.erase(table.begin()->first)) {
    drained += table.begin()->second;
  }
  for (; !table.empty(); table.erase(table.begin())) {
    drained += table.begin()->second;
  }
  EXPECT_EQ(drained, count);
}

// Filling one map in the order of another with the same seed takes quadratic time.
TEST(Map, OneAtTheAddressOfADeadOneHasAnotherOrder) {
  constexpr std::size_t rounds = 10;
  std::set<std::vector<std::pair<int, int>>> orders;
  for (std::size_t round = 0; round < rounds; ++round) {
    gc::collect();
    gc::map<int, int> table(200);
    for (int key = 0; key < 200; ++key) {
      table[key] = key;
    }
    orders.emplace(table.begin(), table.end());
  }
  EXPECT_EQ(orders.size(), rounds);
}

TEST(Function, CopiesItsTargetAndMayReplaceItself) {
  gc::function<int()> counter;
  EXPECT_THROW(counter(), std::bad_function_call);
  counter = [count = 0]() mutable { return ++count; };
  const gc::function<int()> copy = counter;
  EXPECT_EQ(counter() + counter(), 3);
  EXPECT_EQ(copy(), 1);
  counter = [&counter, held = std::make_unique<int>(9)] {
    counter = nullptr;
    gc::collect();
    return *held;
  };
  EXPECT_EQ(counter(), 9);
  EXPECT_FALSE(counter);
}

}  // namespace
}  // namespace weft
