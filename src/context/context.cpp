#include "weft/context/context.hpp"

#include <optional>

#include "context/cancel_scope.hpp"
#include "sched/spawn.hpp"
#include "weft/chan/select.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace detail {
namespace {

cancel_scope* scope_of(const context& ctx) noexcept {
  return static_cast<cancel_scope*>(chan_access::core(ctx.done()).get());
}

/// A child that starts a goroutine when it is cancelled. It pins itself until its fate is known.
class callback_scope final : public cancel_scope {
 public:
  explicit callback_scope(std::unique_ptr<repeatable> function) noexcept : function_(function.release()) {}

  void wait_for(cancel_scope* parent) noexcept {
    if (parent != nullptr) {
      pin();
      attach(parent, false);
    }
  }

  bool stop() noexcept {
    if (is_closed()) {
      return false;  // Its canceller has started the function, or is about to.
    }
    const std::unique_ptr<repeatable> unused(function_.exchange(nullptr));
    if (has_parent_that_can_be_cancelled() && claim(phase::inert)) {
      unpin();
    }
    return unused != nullptr;
  }

 private:
  ~callback_scope() override { delete function_.load(); }

  [[nodiscard]] bool is_reachable() const noexcept override { return false; }

  void settled(phase outcome) noexcept override {
    if (outcome == phase::cancelled) {
      if (repeatable* const function = function_.exchange(nullptr)) {
        start_goroutine([](closure_storage& s) { std::unique_ptr<repeatable>(started_with<repeatable>(s))->call(); },
                        function);
      }
    }
    unpin();
  }

  std::atomic<repeatable*> function_;  // Whoever takes it decides whether it runs.
};

/// A child that a `std::stop_token` cancels.
class stop_token_scope final : public cancel_scope {
 public:
  void watch_token(const std::stop_token& token) noexcept { registration_.emplace(token, canceller{this}); }

 private:
  struct canceller {
    void operator()() const noexcept {
      // The last `unpin` destroys the registration, which waits for this call unless it is on the requesting thread.
      const thread_lock same_thread;
      if (stop_token_scope* const pinned = scope; pinned->try_pin()) {
        pinned->cancel(errc::canceled, {});
        pinned->unpin();
      }
    }

    stop_token_scope* scope;
  };

  [[nodiscard]] bool has_own_trigger() const noexcept override { return true; }

  std::optional<std::stop_callback<canceller>> registration_;
};

template <select_case Timeout>
result<void> sleep_unless_cancelled(const context& ctx, Timeout&& timeout) {
  if (ctx.error() || select(on_recv(ctx.done(), [] { return true; }), std::forward<Timeout>(timeout))) {
    return ctx.error();
  }
  return {};
}

}  // namespace

void context_value::unreferenced() noexcept {
  for (context_value* one = this; one != nullptr;) {
    context_value* const next = one->outer.detach();
    delete one;
    one = next != nullptr && next->drop() ? next : nullptr;
  }
}

}  // namespace detail

using detail::scope_of;

bool context_callback::stop() const noexcept {
  detail::scheduling_point();
  return registration_ && static_cast<detail::callback_scope&>(*registration_).stop();
}

error context::reason() const noexcept { return scope_of(*this)->reason(); }

error context::cause() const noexcept {
  if (!is_cancelled()) {
    return {};
  }
  const weft::error& given = scope_of(*this)->cause();
  return given ? given : reason();
}

std::optional<time_point> context::deadline() const noexcept {
  const time_point time = done_ ? scope_of(*this)->deadline() : detail::never;
  return time != detail::never ? std::optional(time) : std::nullopt;
}

std::stop_token context::stop_token() const { return done_ ? scope_of(*this)->stop_token() : std::stop_token(); }

context_callback context::call_when_cancelled(std::unique_ptr<detail::repeatable> function) const {
  auto* const scope = new detail::callback_scope(std::move(function));
  scope->wait_for(scope_of(*this));
  return context_callback(scope);
}

cancel_context context::adopt_child(const context& parent, detail::cancel_scope* scope,
                                    bool deadline_is_past) noexcept {
  scope->attach(scope_of(parent), deadline_is_past);
  return {detail::chan_access::adopt<receiver<void>>(scope), parent.values_};
}

cancel_context context::derive(time_point deadline, bool is_past, weft::error&& cause) const {
  return adopt_child(*this, new detail::cancel_scope(deadline, std::move(cause)), is_past);
}

cancel_context context::with_cancel() const { return derive(detail::never, false, {}); }

cancel_context context::with_timeout(interval timeout, weft::error cause) const {
  return derive(std::min(timeout.from_now(), detail::latest), !timeout.positive(), std::move(cause));
}

cancel_context context::with_deadline(time_point deadline, weft::error cause) const {
  return derive(std::min(deadline, detail::latest), deadline <= now(), std::move(cause));
}

cancel_context context::with_stop_token(const std::stop_token& token) const {
  if (!token.stop_possible()) {
    return with_cancel();
  }
  auto* const scope = new detail::stop_token_scope;
  cancel_context child = adopt_child(*this, scope, false);
  scope->watch_token(token);
  return child;
}

void cancel_context::cancel(const weft::error& cause) const noexcept {
  detail::scheduling_point();
  if (detail::cancel_scope* const scope = scope_of(*this)) {
    scope->cancel(errc::canceled, cause);
  }
}

result<void> sleep(const context& ctx, interval length) {
  return detail::sleep_unless_cancelled(ctx, on_timeout(length, [] { return false; }));
}

result<void> sleep_until(const context& ctx, time_point deadline) {
  return detail::sleep_unless_cancelled(ctx, on_deadline(deadline, [] { return false; }));
}

}  // namespace weft
