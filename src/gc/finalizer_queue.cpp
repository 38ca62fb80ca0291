#include "gc/finalizer_queue.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "gc/shade.hpp"
#include "weft/base/panic.hpp"

namespace weft::detail::managed {
namespace {

enum class call_kind : bool { finalizer, cleanup };

class call_pool final : public callback_pool {
 public:
  /// The timeout is long because a program may expect finalizers to run one at a time.
  constexpr call_pool(closure_runner entry, call_kind kind) noexcept
      : callback_pool(entry, std::chrono::milliseconds(kind == call_kind::finalizer ? 250 : 20)), kind_(kind) {}

  void add(finalizer_call& call, cycle_number cycle) noexcept {
    call.cycle = cycle;
    queued_bytes_.fetch_add(finalizer_call_bytes);
    std::unique_lock lock_guard(lock_);
    calls_.push_back(call);
    notify_job(lock_guard);
  }

  void serve() {
    for (;;) {
      callback_worker worker;
      gc::ptr<void> revived;
      std::unique_ptr<finalizer_call> call = take(worker, revived);
      if (!call) {
        return;
      }
      bool returned = false;
      const defer finish{[&] {
        call.reset();
        revived.reset();
        complete(worker, returned);
      }};
      acquire_dead_objects();
      call->run(revived);
      returned = true;
    }
  }

  void grey_objects(mutator& self) noexcept {
    const std::scoped_lock lock_guard(lock_);
    for (const finalizer_call* call = calls_.front(); call != nullptr; call = call->next) {
      shade(self, call->address);
    }
  }

 private:
  [[nodiscard]] cycle_number get_first_cycle() const noexcept override {
    return calls_.empty() ? no_job : calls_.front()->cycle;
  }
  [[nodiscard]] int get_concurrency() const noexcept override {
    return kind_ == call_kind::finalizer ? 1 : std::max(parallelism() / 4, 1);
  }
  [[nodiscard]] bool requeue_rest(callback_worker& /*overdue*/) noexcept override { return true; }

  [[nodiscard]] std::unique_ptr<finalizer_call> take(callback_worker& worker, gc::ptr<void>& revived) noexcept {
    const section open;  // The object moves from the queue to `revived` in one step.
    std::unique_lock lock_guard(lock_);
    if (!should_take_job()) {
      return nullptr;
    }
    std::unique_ptr<finalizer_call> call(calls_.pop_front());
    if (call->address != 0) {
      expose(access::slot(revived), call->address | pointer_tag);
      shade_if_marking(open.self, call->address | pointer_tag);
    }
    worker.cycle = call->cycle;
    begin_job(worker, lock_guard);
    return call;
  }

  /// `returned` is false if the call is unwinding its goroutine.
  void complete(callback_worker& worker, bool returned) noexcept {
    const race_disable_scope hidden;
    worker.call_count.store(1, std::memory_order_relaxed);
    completed_bytes_.fetch_add(finalizer_call_bytes);
    std::unique_lock lock_guard(lock_);
    end_job(worker, lock_guard);
    if (!returned) {
      replace_worker(lock_guard);
    }
  }

  call_kind kind_;
  list<finalizer_call> calls_;
};

void serve_finalizers(closure_storage& unused);
void serve_cleanups(closure_storage& unused);

constinit call_pool due_finalizers(serve_finalizers, call_kind::finalizer);
constinit call_pool due_cleanups(serve_cleanups, call_kind::cleanup);

void serve_finalizers(closure_storage& /*unused*/) { due_finalizers.serve(); }
void serve_cleanups(closure_storage& /*unused*/) { due_cleanups.serve(); }

alignas(cache_line) constinit std::atomic<std::int64_t> created_call_count{0};
alignas(cache_line) constinit std::atomic<std::int64_t> released_call_count{0};

}  // namespace

finalizer_call::finalizer_call() noexcept { created_call_count.fetch_add(1, std::memory_order_relaxed); }

finalizer_call::~finalizer_call() { released_call_count.fetch_add(1, std::memory_order_relaxed); }

void queue_finalizer(finalizer_call& call, cycle_number cycle) noexcept { due_finalizers.add(call, cycle); }

void queue_cleanup(finalizer_call& call, cycle_number cycle) noexcept { due_cleanups.add(call, cycle); }

void grey_finalizer_queue(mutator& self) noexcept { due_finalizers.grey_objects(self); }

callback_pool& get_finalizer_pool() noexcept { return due_finalizers; }

callback_pool& get_cleanup_pool() noexcept { return due_cleanups; }

std::int64_t count_created_calls() noexcept { return created_call_count.load(std::memory_order_relaxed); }

std::int64_t count_released_calls() noexcept { return released_call_count.load(std::memory_order_relaxed); }

}  // namespace weft::detail::managed
