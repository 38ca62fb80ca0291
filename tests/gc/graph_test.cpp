// Goroutines and threads change random graphs while cycles run back to back. A model of each graph, in plain numbers,
// is the oracle: what it can reach must be intact, and at the end nothing else may be left.
#include <array>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <vector>

#include "gc/helpers.hpp"
#include "weft/sched.hpp"
#include "weft/sync.hpp"

namespace weft {
namespace {

using vertex_id = std::size_t;
constexpr vertex_id no_vertex = 0;
constexpr std::size_t degree = 3;
constexpr std::size_t root_count = 12;

struct vertex {
  vertex_id id;
  std::array<gc::ptr<vertex>, degree> edges;
};

struct counted_vertex : vertex {
  ~counted_vertex() { ++*destroyed_count; }
  std::atomic<int>* destroyed_count;
};

struct vertex_model {
  std::array<vertex_id, degree> edges{};
  bool has_destructor = false;
  std::atomic<int> destroyed_count{0};
};

/// A pointer, and its place in the model.
struct twin_slot {
  gc::ptr<vertex>& real;
  vertex_id& model;
};

class graph {
 public:
  explicit graph(unsigned seed) : random_(seed) {}

  void mutate(int steps) {
    const std::scoped_lock lock(guard_);
    for (int i = 0; i < steps; ++i) {
      step();
    }
    static_cast<void>(verify());
  }

  void expect_only_the_reachable_alive() {
    const std::vector<bool> reachable = verify();
    for (vertex_id id = 1; id < models_.size(); ++id) {
      ASSERT_EQ(models_[id].destroyed_count, models_[id].has_destructor && !reachable[id] ? 1 : 0) << "vertex " << id;
    }
  }

  void drop_roots() {
    for (std::size_t i = 0; i < root_count; ++i) {
      root(i).real.reset();
      root(i).model = no_vertex;
    }
  }

 private:
  twin_slot root(std::size_t index) {
    return {index % 2 == 0 ? outside_[index / 2] : inside_[index / 2], root_models_[index]};
  }

  /// A slot at the end of a random path.
  twin_slot pick() {
    const twin_slot start = root(random_() % root_count);
    gc::ptr<vertex>* real = &start.real;
    vertex_id* model = &start.model;
    while (*real && random_() % 16 != 0) {
      const std::size_t edge = random_() % degree;
      real = &(*real)->edges[edge];
      model = &models_[*model].edges[edge];
    }
    return {*real, *model};
  }

  void step() {
    const twin_slot to = pick();
    const twin_slot from = pick();
    switch (random_() % 10) {
      case 0:
        to.real = from.real;
        to.model = from.model;
        break;
      case 1:
        to.real = std::move(from.real);
        to.model = std::exchange(from.model, no_vertex);
        break;
      case 2:
        swap(to.real, from.real);
        std::swap(to.model, from.model);
        break;
      case 3:
        carry(from);
        break;
      case 4:
        revive(to, from);
        break;
      default:
        insert(to);
    }
  }

  /// For a while, only a stack holds it.
  void carry(twin_slot from) {
    const gc::ptr<vertex> held(std::move(from.real));
    const vertex_id id = std::exchange(from.model, no_vertex);
    if (random_() % 64 == 0) {
      yield();
    }
    const twin_slot to = pick();
    to.real = held;
    to.model = id;
  }

  /// Brings back what may have been garbage, with all that it points to, and watches another.
  void revive(twin_slot to, twin_slot next) {
    auto& [watcher, id] = watchers_[random_() % watchers_.size()];
    const gc::ptr<vertex> revived = std::exchange(watcher, next.real).lock();
    const vertex_id revived_id = std::exchange(id, next.model);
    if (revived) {
      to.real = revived;
      to.model = revived_id;
    }
  }

  void insert(twin_slot to) {
    const vertex_id id = models_.size();
    vertex_model& model = models_.emplace_back();
    model.has_destructor = random_() % 2 == 0;
    model.edges[0] = std::exchange(to.model, id);
    const vertex created{id, {to.real}};
    to.real =
        model.has_destructor ? gc::make<counted_vertex>(created, &model.destroyed_count) : gc::make<vertex>(created);
  }

  /// Compares all that the model can reach with the heap, and returns which those are.
  std::vector<bool> verify() {
    std::vector<bool> reached(models_.size());
    std::vector<std::pair<const vertex*, vertex_id>> pending;
    for (std::size_t i = 0; i < root_count; ++i) {
      pending.emplace_back(root(i).real.get(), root(i).model);
    }
    while (!pending.empty()) {
      const auto [real, id] = pending.back();
      pending.pop_back();
      if ((real != nullptr ? real->id : no_vertex) != id || models_[id].destroyed_count != 0) {
        ADD_FAILURE() << "the reachable vertex " << id << " was collected";
        break;
      }
      for (std::size_t edge = 0; id != no_vertex && !reached[id] && edge < degree; ++edge) {
        pending.emplace_back(real->edges[edge].get(), models_[id].edges[edge]);
      }
      reached[id] = true;
    }
    return reached;
  }

  mutex guard_;
  std::minstd_rand random_;
  std::deque<vertex_model> models_ = std::deque<vertex_model>(1);
  std::array<vertex_id, root_count> root_models_{};
  std::vector<gc::ptr<vertex>> outside_{root_count / 2};
  gc::vector<gc::ptr<vertex>> inside_ = gc::vector<gc::ptr<vertex>>(root_count / 2);
  std::array<std::pair<gc::weak<vertex>, vertex_id>, 32> watchers_;
};

/// Calls `mutate` with five graphs and the seed. `--gtest_random_seed=N` repeats the graphs of a run, and
/// `--gtest_repeat` tries others.
void check_graphs(const std::function<void(std::deque<graph>&, unsigned)>& mutate) {
  const auto seed = static_cast<unsigned>(testing::UnitTest::GetInstance()->random_seed());
  SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed));
  std::deque<graph> graphs;
  for (unsigned i = 0; i < 5; ++i) {
    graphs.emplace_back(5 * seed + i + 1);
  }
  mutate(graphs, seed);
  for (int pass = 0; pass < 2; ++pass) {
    gc::collect();
    for (graph& each : graphs) {
      each.expect_only_the_reachable_alive();
      each.drop_roots();
    }
  }
}

TEST(Graph, RandomMutationsAgreeWithTheOracle) {
  check_graphs([](std::deque<graph>& graphs, unsigned seed) {
    const test::continuous_collection collection;
    const std::uint64_t until = gc::stats().cycles + 30;
    test::in_parallel(8, [&](int worker) {
      std::minstd_rand random(seed + static_cast<unsigned>(worker) + 1);
      for (int round = 0; round < test::scaled(200) || gc::stats().cycles < until; ++round) {
        graphs[random() % graphs.size()].mutate(200);
      }
    });
  });
}

TEST(Graph, MinorCyclesAgreeWithTheOracle) {
  const auto old_data = gc::make<gc::ptr<vertex>[]>(std::size_t{1} << 19U);  // Enough to make minor cycles worthwhile.
  const int previous_percent = gc::set_percent(25);
  check_graphs([](std::deque<graph>& graphs, unsigned seed) {
    const std::uint64_t until = gc::stats().minor_cycles + 40;
    test::in_parallel(4, [&](int worker) {
      std::minstd_rand random(seed + static_cast<unsigned>(worker) + 1);
      while (gc::stats().minor_cycles < until) {
        graphs[random() % graphs.size()].mutate(100);
        for (int i = 0; i < 16; ++i) {
          static_cast<void>(gc::make<std::array<long, 1024>>());
        }
      }
    });
  });
  gc::set_percent(previous_percent);
}

}  // namespace
}  // namespace weft
