#include <random>

#include "semantics/program.hpp"
#include "weft/async.hpp"
#include "weft/weft.hpp"

namespace weft::test::semantics {
namespace {

struct stage {
  std::array<chan<int>, channel_count + 1> channels{nullptr, nullptr, nullptr, nullptr};
  mutex exclusive;
  shared_mutex shared;
  std::array<int, 2> guarded{};
};

class player {
 public:
  player(stage& shared, const std::vector<step>& steps, std::size_t id, std::uint64_t seed)
      : stage_(shared), steps_(steps), id_(id), random_(static_cast<std::uint32_t>(seed)) {}

  void run_operations(std::vector<int>& results) {
    for (const step& next : steps_) {
      value_ = value_of(id_, results.size());
      dither();
      int result = panicked;
      static_cast<void>(recover([&] { result = perform(next); }));
      results.push_back(result);
    }
  }

  task<void> play_without_a_stack(std::vector<int>& results) {
    for (const step& next : steps_) {
      value_ = value_of(id_, results.size());
      dither();
      int result = panicked;
      try {
        result = co_await perform_without_a_stack(next);
      } catch (const std::exception&) {
        result = panicked;
      }
      results.push_back(result);
    }
  }

 private:
  void dither() {
    if (random_() % 3 == 0) {
      yield();
    } else if (random_() % 16 == 0) {
      sleep(random_timeout());
    }
  }

  std::chrono::microseconds random_timeout() { return std::chrono::microseconds(random_() % 20); }

  [[nodiscard]] const chan<int>& channel_of(const step& own, std::size_t index, bool sends) const {
    const bool is_used = index < own.cases.size() && own.cases[index].sends == sends;
    return stage_.channels.at(is_used ? own.cases[index].channel : channel_count);
  }

  int perform(const step& own) {
    switch (own.what) {
      case verb::send:
        channel_of(own, 0, true).send(value_);
        return 0;
      case verb::recv:
        return channel_of(own, 0, false).recv().value_or(0);
      case verb::close:
        stage_.channels.at(own.target).close();
        return 0;
      case verb::len:
        return static_cast<int>(stage_.channels.at(own.target).size());
      case verb::lock:
        own.target == 0 ? stage_.exclusive.lock() : stage_.shared.lock();
        return stage_.guarded.at(own.target);
      case verb::rlock:
        stage_.shared.lock_shared();
        return stage_.guarded[1];
      case verb::unlock:
      case verb::runlock:
        return release(own);
      default:
        return own.what == verb::poll && own.cases.size() == 1 ? attempt(own) : choose(own);
    }
  }

  int release(const step& own) {
    const int seen = stage_.guarded.at(own.target);
    if (own.what == verb::runlock) {
      stage_.shared.unlock_shared();
    } else {
      stage_.guarded.at(own.target) = value_;
      own.target == 0 ? stage_.exclusive.unlock() : stage_.shared.unlock();
    }
    return seen;
  }

  int attempt(const step& own) {
    if (own.cases[0].sends) {
      return channel_of(own, 0, true).try_send(value_) ? 0 : gave_up;
    }
    const received<int> got = channel_of(own, 0, false).try_recv();
    return got.has_value() ? *got : got.closed() ? 0 : gave_up;
  }

  int choose(const step& own) {
    selector cases;
    int got = 0;
    for (const auto [sends, channel] : own.cases) {
      sends ? cases.on_send(stage_.channels.at(channel), value_, [] {})
            : cases.on_recv(stage_.channels.at(channel), [&](std::optional<int> value) { got = value.value_or(0); });
    }
    if (own.what == verb::poll) {
      cases.otherwise([] {});
    } else if (own.what == verb::timed) {
      cases.on_timeout(random_timeout(), [] {});
    }
    const std::size_t index = cases.wait();
    return index < own.cases.size() ? chose(index, got) : gave_up;
  }

  task<int> perform_without_a_stack(const step& own) {
    const auto receiving = [&](std::size_t index) {
      return on_recv(channel_of(own, index, false),
                     [index](std::optional<int> got) { return chose(index, got.value_or(0)); });
    };
    const auto sending = [&](std::size_t index) {
      return on_send(channel_of(own, index, true), value_, [index] { return chose(index, 0); });
    };
    if (own.what == verb::send) {
      co_await async::send(channel_of(own, 0, true), value_);
      co_return 0;
    }
    if (own.what == verb::recv) {
      const std::optional<int> got = co_await async::recv(channel_of(own, 0, false));
      co_return got.value_or(0);
    }
    if (own.what == verb::select || own.what == verb::timed) {
      static_assert(most_cases == 3);
      const time_point deadline = own.what == verb::timed ? now() + random_timeout() : time_point::max();
      co_return co_await async::select(receiving(0), receiving(1), receiving(2), sending(0), sending(1), sending(2),
                                       on_deadline(deadline, [] { return gave_up; }));
    }
    if (own.what == verb::rlock) {
      co_await async::lock_shared(stage_.shared);
    } else if (own.what == verb::lock && own.target == 0) {
      co_await async::lock(stage_.exclusive);
    } else if (own.what == verb::lock) {
      co_await async::lock(stage_.shared);
    } else {
      co_return perform(own);
    }
    co_return stage_.guarded.at(own.target);
  }

  stage& stage_;
  const std::vector<step>& steps_;
  std::size_t id_;
  std::minstd_rand random_;
  int value_ = 0;
};

}  // namespace

outcome run_on_weft(const program& given, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  stage shared;
  for (std::size_t i = 0; i < channel_count; ++i) {
    shared.channels.at(i) = chan<int>(given.capacities.at(i));
  }
  outcome results(given.goroutines.size());
  wait_group players;
  const std::size_t first = random() % results.size();
  for (std::size_t turn = 0; turn < results.size(); ++turn) {
    const std::size_t id = (first + turn) % results.size();
    player self(shared, given.goroutines[id], id, random());
    std::vector<int>& own = results[id];
    if (const std::uint64_t kind = random() % 8; kind < 3) {
      players.go([self, &own]() mutable { return self.play_without_a_stack(own); });
    } else {
      players.go([self, &own, kind]() mutable {
        // A pinned goroutine waits as a plain thread does.
        const auto pinned = kind == 3 ? std::make_unique<thread_lock>() : nullptr;
        self.run_operations(own);
      });
    }
  }
  players.wait();
  return results;
}

}  // namespace weft::test::semantics
