// Channels and select, among goroutines, coroutines and threads. A message is a random number on the heap, so the sums
// show one that is lost or doubled, and the sanitizers one that is freed twice or not published.
#include <array>

#include "stress/stress.hpp"
#include "weft/async.hpp"

namespace weft::test::stress {
namespace {

class message_area final : public area {
 public:
  explicit message_area(actor& planner)
      : lanes_{chan<message>(), chan<message>(1), chan<message>(2 + planner.below(64))} {
    using self = message_area;
    offer({&self::send, &self::send_or_give_up, &self::send_from_a_task, &self::receive_or_give_up, &self::keep_order,
           &self::close_on_a_crowd, &self::call_and_answer});
    for (const chan<message>& lane : lanes_) {
      if (planner.one_in(2)) {
        consumers_.go([this, lane] { return drain_in_a_task(lane); });
      } else {
        consumers_.go([this, lane] {
          while (accept(lane.recv())) {
          }
        });
      }
    }
    consumers_.go([this] {
      const auto take = [this](std::optional<message> got) { return accept(std::move(got)); };
      while (select(on_recv(lanes_[0], take), on_recv(lanes_[1], take), on_recv(lanes_[2], take))) {
      }
    });
  }

  void audit() override {
    for (const chan<message>& lane : lanes_) {
      lane.close();
    }
    consumers_.wait();
    require(sent_.read() == received_.read(), "each message to arrive once");
  }

 private:
  using message = std::unique_ptr<std::uint64_t>;
  static constexpr int burst = 20;

  const chan<message>& any_lane(actor& self) const { return lanes_.at(self.below(lanes_.size())); }

  message write(actor& self) {
    auto made = std::make_unique<std::uint64_t>(self.any());
    sent_.add(*made);
    return made;
  }

  bool accept(std::optional<message> got) {
    if (got) {
      received_.add(**got);
    }
    return got.has_value();
  }

  task<void> drain_in_a_task(chan<message> lane) {
    for (bool open = true; open;) {
      open = accept(co_await async::recv(lane));
    }
  }

  void send(actor& self) {
    for (int i = 0; i < burst; ++i) {
      any_lane(self).send(write(self));
    }
  }

  void send_or_give_up(actor& self) {
    for (int i = 0; i < burst; ++i) {
      message first = write(self);
      message second = write(self);
      select(on_send(any_lane(self), std::move(first), [] {}), on_send(any_lane(self), std::move(second), [] {}),
             on_timeout(self.up_to(50us), [] {}));
      for (message* const unsent : {&first, &second}) {  // NOLINT(bugprone-use-after-move): only a winner moves.
        if (*unsent != nullptr) {
          accept(std::move(*unsent));
        }
      }
    }
  }

  void send_from_a_task(actor& self) {
    run([&]() -> task<void> {
      for (int i = 0; i < burst; ++i) {
        co_await async::send(any_lane(self), write(self));
        co_await async::select(on_recv(any_lane(self), [&](std::optional<message> got) { accept(std::move(got)); }),
                               on_timeout(self.up_to(30us), [] {}));
      }
    });
  }

  void receive_or_give_up(actor& self) {
    const auto take = [this](std::optional<message> got) { accept(std::move(got)); };
    for (int i = 0; i < burst; ++i) {
      select(on_recv(any_lane(self), take), on_recv(any_lane(self), take), on_timeout(self.up_to(50us), [] {}));
      select(on_recv(any_lane(self), take), otherwise([] {}));
    }
  }

  void keep_order(actor& self) {
    const chan<std::size_t> numbers(self.below(4));
    const std::size_t count = self.below(200);
    go([numbers, count] {
      for (std::size_t i = 0; i < count; ++i) {
        numbers.send(i);
      }
      numbers.close();
    });
    std::size_t expected = 0;
    for (const std::size_t number : numbers) {
      require(number == expected++, "messages to keep their order");
    }
    require(expected == count, "a close to come after the last message");
  }

  void close_on_a_crowd(actor& self) {
    const chan<void> gate;
    bool published = false;
    wait_group crowd;
    for (auto left = self.below(tsan ? 20 : 200); left != 0; --left) {
      crowd.go([&, gate, timeout = self.up_to(300us)] {
        while (select(on_recv(gate, [] { return false; }), on_timeout(timeout + 50us, [] { return true; }))) {
        }
        require(published, "a close to publish what came before it");
      });
    }
    sleep(self.up_to(200us));
    published = true;
    gate.close();
  }

  /// Each channel dies as soon as it has been used, on either side.
  void call_and_answer(actor& self) {
    for (int i = 0; i < burst; ++i) {
      const chan<message> answer(self.below(2));
      go([answer, made = write(self)]() mutable { answer.send(std::move(made)); });
      accept(answer.recv());
    }
  }

  const std::array<chan<message>, 3> lanes_;
  total sent_;
  total received_;
  wait_group consumers_;
};

}  // namespace

std::unique_ptr<area> messages(actor& planner) { return std::make_unique<message_area>(planner); }

}  // namespace weft::test::stress
