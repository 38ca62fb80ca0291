#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/sched/detail/spawn.hpp"
#include "weft/sync/wait_group.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class waiter;

/// A consumer and a producer goroutine, of which exactly one runs. That one owns all members.
class pull_core : immovable {
 public:
  virtual ~pull_core() = default;

  /// Runs the producer until it yields, and returns the address of the value. Null once it has returned.
  [[nodiscard, gnu::always_inline]] void* resume() {
    if (state_ != state::suspended) [[unlikely]] {
      return resume_slow();
    }
    state_ = state::running;
    switch_sides();
    return state_ == state::suspended ? value_ : resume_slow();
  }
  void stop();
  /// `stop` for a destructor. An exception from the producer ends the process.
  void stop_or_terminate() noexcept;

  /// For the producer. False if the consumer has stopped.
  [[nodiscard, gnu::always_inline]] bool yield_value(void* value) {
    if (!is_stopped_) [[likely]] {
      if (state_ != state::running) [[unlikely]] {
        throw_panic("pull: yield called while the producer is not running");
      }
      value_ = value;
      state_ = state::suspended;
      switch_sides();
    }
    return !is_stopped_;
  }

 protected:
  pull_core() = default;

 private:
  enum class state : std::uint8_t { unstarted, suspended, running, finished };

  virtual void run_producer() = 0;
  void run_goroutine();
  /// Its callers are inlined, since each return between here and the program's code is mispredicted after a switch.
  void switch_sides() noexcept;
  /// Starts the producer, or joins it once it has finished.
  [[nodiscard]] void* resume_slow();

  waiter* suspended_side_ = nullptr;
  void* value_ = nullptr;
  state state_ = state::unstarted;
  bool is_stopped_ = false;
  bool called_goexit_ = false;
  std::exception_ptr exception_;
  wait_group producer_;
};

}  // namespace detail

/// Go's `iter.Pull`: a generator with a stack. The producer runs as a goroutine from the first `next`, so it can yield
/// from any call depth and can wait in weft. It never runs concurrently with the consumer.
///
/// An exception in the producer continues in `next` or `stop`, and a `goexit` in `next`. The destructor calls
/// `stop`; an exception from there ends the process. One goroutine or thread at a time may use the object.
template <std::move_constructible T>
  requires std::is_object_v<T>
class pull {
 public:
  /// The producer's argument. It returns false once the consumer has stopped, and the producer should then return.
  class yield_function {
   public:
    bool operator()(T value) const { return core_->yield_value(std::addressof(value)); }

   private:
    friend pull;

    explicit yield_function(detail::pull_core& core) noexcept : core_(&core) {}

    detail::pull_core* core_;
  };

  /// It resumes the producer only when it is compared or dereferenced, so no value is produced in advance.
  class iterator {
   public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    [[nodiscard]] T& operator*() const { return *get_value(); }
    iterator& operator++() {
      get_value();
      value_ = nullptr;
      return *this;
    }
    void operator++(int) { ++*this; }
    [[nodiscard]] bool operator==(std::default_sentinel_t /*end*/) const { return get_value() == nullptr; }

   private:
    friend pull;

    explicit iterator(detail::pull_core* core) noexcept : core_(core) {}

    T* get_value() const {
      if (value_ == nullptr && core_ != nullptr) {
        value_ = static_cast<T*>(core_->resume());
      }
      return value_;
    }

    detail::pull_core* core_;
    mutable T* value_ = nullptr;  ///< On the producer's stack.
  };

  template <std::invocable<yield_function&> Producer>
  explicit pull(Producer producer) : core_(new producer_core<Producer>(std::move(producer))) {}

  /// The next value, or nothing once the producer has returned or was stopped.
  [[nodiscard]] std::optional<T> next() {
    T* const value = iterator(core_.get()).get_value();
    return value != nullptr ? std::optional<T>(std::in_place, std::move(*value)) : std::nullopt;
  }

  /// Makes the pending yield return false, and waits until the producer has returned. It may be repeated.
  void stop() {
    if (core_ != nullptr) {
      core_->stop();
    }
  }

  /// `next` and `stop` invalidate iterators.
  [[nodiscard]] iterator begin() noexcept { return iterator(core_.get()); }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

 private:
  template <class Producer>
  class producer_core final : public detail::pull_core {
   public:
    explicit producer_core(Producer&& producer) : function_(std::move(producer)) {}

   private:
    void run_producer() override {
      yield_function yield(*this);
      static_cast<void>(detail::invoke_and_await([&] { return std::invoke(function_, yield); }));
    }

    Producer function_;
  };

  struct core_deleter {
    void operator()(detail::pull_core* core) const noexcept {
      core->stop_or_terminate();
      delete core;
    }
  };

  std::unique_ptr<detail::pull_core, core_deleter> core_;
};

}  // namespace weft

#pragma GCC visibility pop
