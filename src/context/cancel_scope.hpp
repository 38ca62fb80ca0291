// A node in the tree of cancellation. It is also the context's `done` channel, so the channel's references are the
// context's handles.
//
// A child keeps its parent alive without touching the parent's count, which a server's root context would otherwise
// share among all cores: it only stands in one of the parent's lists, and a busy parent has a list for each core.
// When the last handle goes, the children are counted once into `pins_`, and from then on each drops a pin as it
// leaves. The node is freed with its last pin. Work that needs a node without a handle takes a pin too.
//
// Whoever moves `phase_` from `live` owns the node's fate, and spreads it to the descendants with a work list, so deep
// trees need no deep stack. A new child links itself and then reads its parent's phase; a canceller sets the phase
// and then reads the lists. So one of them sees the other.
//
// To cancel or derive from a node that is being cancelled holds up the thread until the whole tree is done. That is the
// first thing that woken goroutines do, so none is woken until then.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <stop_token>

#include "timers/timer_queue.hpp"
#include "weft/base/error.hpp"
#include "weft/chan/detail/channel.hpp"
#include "weft/context/context.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

struct child_link : list_link<child_link> {};

class cancel_scope : public channel, child_link, timer_entry {
 public:
  /// `deadline` is `never` if there is none. `timeout_cause` is the cause should it pass.
  explicit cancel_scope(time_point deadline = never, error&& timeout_cause = {}) noexcept;

  /// Call it once, before the scope is shared. The caller holds a handle to the parent, which may be null.
  void attach(cancel_scope* parent, bool deadline_is_past) noexcept;

  /// When this returns the scope and all its descendants are cancelled, by this call or an earlier one.
  void cancel(errc reason, const error& cause) noexcept;

  [[nodiscard]] time_point deadline() const noexcept { return deadline_; }
  /// Only once the channel is closed.
  [[nodiscard]] errc reason() const noexcept { return reason_; }
  [[nodiscard]] const error& cause() const noexcept { return cause_; }

  [[nodiscard]] std::stop_token stop_token();

  /// False if nothing could notice a cancellation of `ctx`: it is the only handle, and there has never been a child, a
  /// callback or a stop token.
  [[nodiscard]] static bool is_observable(const cancel_context& ctx) noexcept;

 protected:
  enum class phase : std::uint8_t {
    live,
    spreading,  ///< It is being cancelled.
    cancelled,
    inert,  ///< It has no handle, no timer and no ancestor that could be cancelled, so it never will be.
  };

  ~cancel_scope() override;

  /// True for the one caller that takes the scope out of `live`.
  [[nodiscard]] bool claim(phase next) noexcept;
  void pin() noexcept { pins_.add(); }
  [[nodiscard]] bool try_pin() noexcept { return pins_.add_unless_zero(); }
  void unpin() noexcept;

  /// Called once, with no lock held, when the scope is cancelled or has become inert.
  virtual void settled(phase /*outcome*/) noexcept {}
  /// Whether anybody could still call `cancel` on it.
  [[nodiscard]] virtual bool is_reachable() const noexcept { return !orphaned_.load(); }

  /// Whether it can be cancelled with no handle and no ancestor.
  [[nodiscard]] virtual bool has_own_trigger() const noexcept { return has_timer_; }

  [[nodiscard]] bool has_parent_that_can_be_cancelled() const noexcept;

 private:
  struct brood {
    spin_lock lock;        ///< Guards the rest.
    bool counted = false;  ///< Its members are counted in `pins_`.
    std::size_t size = 0;
    list<child_link> members;
  };
  struct alignas(cache_line) shard : brood {};

  void unreferenced() noexcept override;
  time_point fire(time_point now) noexcept override;

  [[nodiscard]] brood& brood_for_new_child() noexcept;
  template <std::invocable<brood&> Visit>
  void for_each_brood(Visit visit) noexcept;
  /// The caller has claimed this scope, and gives a pin on it.
  void spread(phase fate, errc reason, const error& cause) noexcept;
  void await_cancellation() const noexcept;

  std::atomic<phase> phase_{phase::live};
  std::atomic<bool> orphaned_{false};
  std::atomic<bool> had_children_{false};
  bool has_timer_ = false;
  errc reason_ = errc::canceled;
  std::atomic<std::uint8_t> births_{0};  ///< Counted, roughly, until there are shards.
  ref_count pins_;                       ///< One stands for all the handles.
  time_point deadline_;
  error cause_;
  cancel_scope* parent_ = nullptr;
  brood* place_ = nullptr;
  cancel_scope* next_claimed_ = nullptr;  ///< In the work list of whoever claimed it.
  brood first_brood_;
  std::atomic<shard*> shards_{nullptr};             ///< Set once, under the first brood's lock.
  std::stop_source stop_source_{std::nostopstate};  ///< Made on demand, under the channel's lock, while it is open.
};

}  // namespace weft::detail

#pragma GCC visibility pop
