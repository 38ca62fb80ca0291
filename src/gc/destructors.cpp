#include "gc/destructors.hpp"

#include <mutex>
#include <utility>

#include "gc/shade.hpp"
#include "weft/gc/detail/block.hpp"

namespace weft::detail::managed {
namespace {

/// The worker owns `source` except while a destructor runs. Whichever of the worker and the leader thread then resets
/// `in_call` takes the span.
struct destructor_worker : callback_worker {
  span* source = nullptr;
  std::size_t object_size = 0;
  std::size_t index = 0;
  std::atomic<std::byte*> object{nullptr};  // The object being destroyed, after its pointers have been nulled.
  std::atomic<bool> in_call{false};
};

/// Its target may have been freed already. The test covers raw storage that was reused without destroying a pointer.
[[gnu::no_sanitize_address]] void null_pointer(word& slot) noexcept {
  if (looks_like_pointer(load_word(&slot))) {
    slot = 0;
  }
}

void serve_destructors(closure_storage& unused) noexcept;

class destructor_pool final : public callback_pool {
 public:
  constexpr destructor_pool() noexcept : callback_pool(serve_destructors, std::chrono::milliseconds(20)) {}

  void add(span& swept) noexcept {
    add_to_backlog(swept);
    swept.queued = swept.swept;
    std::unique_lock lock_guard(lock_);
    spans_.push_back(swept);
    notify_job(lock_guard);
  }

  void serve() noexcept {
    std::unique_lock lock_guard(lock_);
    while (should_take_job()) {
      destructor_worker worker;
      worker.source = spans_.pop_front();
      worker.cycle = worker.source->queued;
      worker.object_size = worker.source->size;
      begin_job(worker, lock_guard);
      while (destroy_dying(worker) && !return_span(*worker.source)) {
        add_to_backlog(*worker.source);
      }
      lock_guard.lock();
      end_job(worker, lock_guard);
    }
  }

  void grey_objects(mutator& self) noexcept {
    const std::scoped_lock lock_guard(lock_);
    for (const callback_worker* each = workers_.front(); each != nullptr; each = each->next) {
      const auto& worker = static_cast<const destructor_worker&>(*each);
      if (const std::byte* const object = worker.object.load(std::memory_order_acquire)) {
        push_grey(self, get_words(object, worker.object_size));
      }
    }
  }

  std::atomic<std::int64_t> destroyed_count{0};

 private:
  [[nodiscard]] cycle_number get_first_cycle() const noexcept override {
    return spans_.empty() ? no_job : spans_.front()->queued;
  }
  [[nodiscard]] int get_concurrency() const noexcept override { return parallelism(); }

  [[nodiscard]] bool requeue_rest(callback_worker& overdue) noexcept override {
    auto& worker = static_cast<destructor_worker&>(overdue);
    if (!worker.in_call.exchange(false)) {
      return false;
    }
    worker.source->set_state(worker.index, slot_state::detached);
    --worker.source->dying_count;
    spans_.push_front(*worker.source);
    return true;
  }

  void add_to_backlog(const span& swept) noexcept {
    queued_bytes_.fetch_add(static_cast<std::int64_t>(swept.dying_count * swept.size));
  }

  void report_destroyed(std::int64_t object_count, std::size_t size) noexcept {
    destroyed_count.fetch_add(object_count);
    completed_bytes_.fetch_add(object_count * static_cast<std::int64_t>(size));
  }

  /// Returns false if the span has more dying objects instead.
  [[nodiscard]] static bool return_span(span& source) noexcept {
    const section open;
    // While markers run, a span keeps its pages: a word that only looks like a pointer may lead one to it.
    return heap.resweep(source, !open.self.seen().shades());
  }

  /// Returns false if the leader thread has taken the span.
  [[nodiscard]] static bool destroy_object(destructor_worker& worker, std::size_t index) noexcept {
    const span& source = *worker.source;
    const bool skipped = source.take_skip_flag(index);
    source.take_pointer_bits(index, null_pointer);
    if (skipped) {
      return true;
    }
    worker.index = index;
    worker.object.store(source.slot(index), std::memory_order_release);  // Pairs with the root job.
    worker.in_call.store(true, std::memory_order_release);               // Pairs with `requeue_rest`.
    {
      const destructor destroy = source.destroy;
      std::byte* const object = source.slot(index);
      const race_enable_scope seen;
      destroy(object);
    }
    worker.object.store(nullptr, std::memory_order_relaxed);
    source.take_pointer_bits(index, null_pointer);
    worker.call_count.store(worker.call_count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return worker.in_call.exchange(false);
  }

  /// As above, for all dying objects of the span.
  [[nodiscard]] bool destroy_dying(destructor_worker& worker) noexcept {
    constexpr std::int64_t report_interval = 64;
    span& source = *worker.source;
    std::int64_t unreported = 0;
    bool owns_span = true;
    acquire_dead_objects();
    for (std::size_t index = 0; owns_span && source.dying_count != 0; ++index) {
      if (source.state(index) != slot_state::dying) {
        continue;
      }
      owns_span = destroy_object(worker, index);
      if (owns_span) {
        source.free_dying(index);
      }
      if (++unreported == report_interval) {
        report_destroyed(std::exchange(unreported, 0), worker.object_size);
      }
    }
    report_destroyed(unreported, worker.object_size);
    race_release(&dead_objects);
    if (!owns_span) {
      const std::scoped_lock lock_guard(lock_);  // Orders this after `requeue_rest`.
      source.states[worker.index].store(slot_state::destroyed, std::memory_order_release);
    }
    return owns_span;
  }

  list<span> spans_;
};

constinit destructor_pool destructors;

void serve_destructors(closure_storage& /*unused*/) noexcept {
  const race_disable_scope hidden;
  destructors.serve();
}

}  // namespace

void destroy_block(void* header) noexcept {
  if (const destructor destroy = static_cast<block_header*>(header)->destroy_elements) {
    destroy(header);
  }
}

void queue_destructors(span& swept) noexcept { destructors.add(swept); }

callback_pool& get_destructor_pool() noexcept { return destructors; }

std::int64_t count_destroyed_objects() noexcept { return destructors.destroyed_count.load(); }

void grey_objects_in_destructors(mutator& self) noexcept { destructors.grey_objects(self); }

}  // namespace weft::detail::managed
