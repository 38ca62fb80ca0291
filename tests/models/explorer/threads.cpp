#include <algorithm>
#include <cstring>

#include "models/explorer/execution.hpp"

namespace weft::test::model {
namespace {

using detail::never;

struct fiber {
  detail::platform::context_slot context{nullptr};
  std::vector<std::byte> locals;
  alignas(16) std::array<std::byte, std::size_t{256} << 10U> stack;
};

std::array<fiber, most_threads> fibers;
detail::platform::context_slot search_context{nullptr};

void thread_main(void* /*unused*/);

void enter(detail::platform::context_slot& save) {
  fiber& next = fibers[present.current];
  std::ranges::copy(next.locals, get_program_thread_locals().begin());
  if (void* const target = next.context.exchange(nullptr)) {
    __real_weft_switch_context(&save, target, nullptr);
  } else {
    __real_weft_start_context(&save, next.stack.data() + next.stack.size(), nullptr, thread_main);
  }
}

void switch_to(model_thread& next) {
  if (next.state != activity::runnable && next.deadline != never) {
    present.clock = std::max(present.clock, next.deadline);
  }
  if (next.id != present.current) {
    fiber& own = fibers[std::exchange(present.current, next.id)];
    std::ranges::copy(get_program_thread_locals(), own.locals.begin());
    enter(own.context);
  }
}

/// The threads that could go on, in turn from the next. Those that would have to time out first come last.
class candidates {
 public:
  explicit candidates(bool with_self) {
    for (std::size_t step = 1; step < present.count + (with_self ? 1 : 0); ++step) {
      model_thread& each = present.threads[(present.current + step) % present.count];
      if (ready_at(each) != never) {
        std::size_t place = size_++;
        for (; place != 0 && ready_at(*found_[place - 1]) > ready_at(each); --place) {
          found_[place] = found_[place - 1];
        }
        found_[place] = &each;
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  model_thread& operator[](std::size_t index) const { return *found_[index]; }

 private:
  static time_point ready_at(const model_thread& thread) {
    return thread.state == activity::runnable ? present.clock : std::max(thread.deadline, present.clock);
  }

  std::array<model_thread*, most_threads> found_{};
  std::size_t size_ = 0;
};

/// False if the deadline passed.
bool block(activity state, const void* awaited, time_point deadline) {
  model_thread& self = present.self();
  self.state = state;
  self.awaited = awaited;
  self.deadline = deadline;
  if (const candidates ready(true); ready.size() != 0) {
    switch_to(ready[present.choose(ready.size())]);
  } else if (present.threads.front().state == activity::settling) {
    switch_to(present.threads.front());
  } else {
    fail("every thread is blocked for good");
  }
  return std::exchange(self.state, activity::runnable) == activity::runnable;
}

void thread_main(void* /*unused*/) {
  watching = true;
  present.self().body();
  watching = false;
  if (present.current == 0) {
    __real_weft_switch_context(&fibers.front().context, search_context.load(), nullptr);
  }
  block(activity::ended, nullptr, never);
}

void take_signal() {
  model_thread& self = present.self();
  present.note("signal", nullptr);
  self.in_handler = watching = true;
  self.signal();
  self.in_handler = watching = false;
}

}  // namespace

void execution::offer_switch() {
  const candidates others(false);
  const bool has_signal = self().signal != nullptr && !self().in_handler;
  if (const std::size_t choice = choose(1 + others.size() + (has_signal ? 1 : 0)); choice > others.size()) {
    take_signal();
  } else if (choice != 0) {
    switch_to(others[choice - 1]);
  }
}

void execution::wake_spinners(const void* changed) {
  for (model_thread& each : all()) {
    if (each.state == activity::spinning && each.awaited == changed) {
      each.state = activity::runnable;
    }
  }
}

void execute(void (*body)()) {
  spawn(body);
  enter(search_context);
  for (model_thread& each : present.all()) {
    each.body = nullptr;
  }
  shadow.roll_back();
}

void spawn(std::function<void()> body) {
  const unwatched scope;
  expect(present.count < most_threads, "fewer threads");
  model_thread& child = present.threads[present.count];
  child.id = present.count++;
  child.clock = present.self().clock;
  child.body = std::move(body);
  child.tick();
  present.self().tick();
  fibers[child.id].context.store(nullptr);
  fibers[child.id].locals.assign_range(get_initial_thread_locals());
}

int this_thread() { return static_cast<int>(present.current); }

void begin() { present.begun = true; }

void settle() {
  const unwatched scope;
  block(activity::settling, nullptr, never);
  for (model_thread& each : present.all()) {
    present.self().clock.join(each.clock);
    each.tick();
  }
}

void await_change() {
  const unwatched scope;
  model_thread& self = present.self();
  const auto has_signal = [&] { return self.signal != nullptr && !self.in_handler; };
  constexpr std::chrono::milliseconds kernel_tick{1};
  if (self.last_read != nullptr &&
      !block(activity::spinning, self.last_read, has_signal() ? present.clock + kernel_tick : never) && has_signal()) {
    take_signal();
  }
}

bool sleep_on(const void* address, time_point deadline) {
  const unwatched scope;
  present.note("sleep", __builtin_return_address(0));
  return block(activity::asleep, address, deadline);
}

void wake(const void* address, int count) {
  const unwatched scope;
  if (present.harm_to(operation::wake)) {
    return;
  }
  present.offer_switch();
  present.note("wake", __builtin_return_address(0));
  for (model_thread& each : present.all()) {
    if (each.state == activity::asleep && each.awaited == address && count-- > 0) {
      each.state = activity::runnable;
    }
  }
}

bool is_asleep(int thread) { return present.threads[static_cast<std::size_t>(thread)].state == activity::asleep; }

void set_signal(int thread, void (*handler)() noexcept) {
  model_thread& target = present.threads[static_cast<std::size_t>(thread)];
  target.signal = handler;
  if (target.state == activity::spinning) {
    target.state = activity::runnable;
  }
}

}  // namespace weft::test::model
