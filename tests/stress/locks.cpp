// Every kind of lock, each held across waits and guarding a plain counter.
#include <mutex>
#include <shared_mutex>

#include "stress/stress.hpp"
#include "weft/async.hpp"

namespace weft::test::stress {
namespace {

void dawdle(actor& self) {
  if (self.one_in(8)) {
    sleep(self.up_to(100us));
  } else if (self.one_in(4)) {
    yield();
  }
}

template <class Lock>
struct guarded_count {
  /// Under the lock.
  void increment(actor& self) {
    expected.add();
    const std::uint64_t before = count;
    dawdle(self);
    count = before + 1;
  }

  [[nodiscard]] bool is_right() const { return count == expected.read(); }

  Lock lock{};
  std::uint64_t count = 0;
  total expected{};
};

class lock_area final : public area {
 public:
  lock_area() {
    using self = lock_area;
    offer({&self::contend<&self::standard_>, &self::contend<&self::barging_>, &self::contend<&self::fair_>,
           &self::contend<&self::shared_>, &self::read, &self::lock_in_a_task, &self::acquire_or_give_up,
           &self::take_turns, &self::initialise_once, &self::borrow});
  }

  void audit() override {
    require(standard_.is_right() && barging_.is_right() && fair_.is_right() && shared_.is_right(),
            "the locks to exclude");
    require(permits_.try_acquire(permit_count) && !permits_.try_acquire(), "each permit to be back once");
  }

 private:
  static constexpr int burst = 10;
  static constexpr std::ptrdiff_t permit_count = 3;

  template <auto Member>
  void contend(actor& self) {
    for (int i = 0; i < burst; ++i) {
      const std::scoped_lock hold((this->*Member).lock);
      (this->*Member).increment(self);
    }
  }

  void read(actor& self) {
    for (int i = 0; i < 4 * burst; ++i) {
      const std::shared_lock hold(shared_.lock);
      const std::uint64_t before = shared_.count;
      dawdle(self);
      require(shared_.count == before, "no writer beside a reader");
    }
  }

  void lock_in_a_task(actor& self) {
    run([&]() -> task<void> {
      for (int i = 0; i < burst; ++i) {
        const auto outer = co_await async::unique_lock(barging_.lock);
        barging_.increment(self);
        const auto inner = co_await async::unique_lock(shared_.lock);
        co_await async::yield();
        shared_.increment(self);
      }
    });
  }

  void acquire_or_give_up(actor& self) {
    const auto amount = 1 + static_cast<std::ptrdiff_t>(self.below(permit_count));
    if (self.one_in(2) ? permits_.try_acquire_for(self.up_to(100us), amount)
                       : permits_.acquire(context().with_timeout(self.up_to(100us)), amount).has_value()) {
      require(permits_out_.fetch_add(amount, std::memory_order_relaxed) + amount <= permit_count, "no extra permit");
      dawdle(self);
      permits_out_.fetch_sub(amount, std::memory_order_relaxed);
      permits_.release(amount);
    }
  }

  void take_turns(actor& self) {
    mutex lock;
    condition_variable changed;
    int turn = 0;
    const auto alternate = [&](int side, std::chrono::microseconds timeout) {
      std::unique_lock hold(lock);
      for (int own = side; own < 2 * burst; own += 2, ++turn, changed.notify_one()) {
        const auto is_own_turn = [&] { return turn == own; };
        if (!changed.wait_for(hold, timeout, is_own_turn)) {
          changed.wait(hold, is_own_turn);
        }
      }
    };
    wait_group partner;
    partner.go([&, timeout = self.up_to(20us)] { alternate(1, timeout); });
    alternate(0, self.up_to(20us));
  }

  void initialise_once(actor& self) {
    once first;
    int calls = 0;
    wait_group rivals;
    for (int i = 0; i < 4; ++i) {
      rivals.go([&] {
        first.call([&] {
          dawdle(self);
          ++calls;
        });
        require(calls == 1, "one call, which all wait for");
      });
    }
  }

  void borrow(actor& self) {
    std::unique_ptr<std::uint64_t> item = spares_.get();
    const std::uint64_t token = *item = self.any();
    dawdle(self);
    require(*item == token, "a pool to lend an item to one borrower");
    spares_.put(std::move(item));
  }

  guarded_count<std::mutex> standard_;
  guarded_count<mutex> barging_;
  guarded_count<fair_mutex> fair_;
  guarded_count<shared_mutex> shared_;
  semaphore permits_{permit_count};
  std::atomic<std::ptrdiff_t> permits_out_{0};
  pool<std::unique_ptr<std::uint64_t>> spares_{[] { return std::make_unique<std::uint64_t>(); }};
};

}  // namespace

std::unique_ptr<area> locks(actor& /*planner*/) { return std::make_unique<lock_area>(); }

}  // namespace weft::test::stress
