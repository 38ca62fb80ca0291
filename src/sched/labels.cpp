#include "sched/labels.hpp"

#include <new>

#include "sched/observe.hpp"

namespace weft::detail {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local label_slot plain_thread_labels;

/// Null if the caller is a goroutine with no extras, or is in a non-preemptible section.
label_slot* find_own_label_slot() noexcept {
  const machine* const m = this_machine();
  if (m == nullptr) {
    return &plain_thread_labels;
  }
  const bool has_extras = !m->ownership.is_nonpreemptible() && m->current != nullptr && m->current->extras != nullptr;
  return has_extras ? &m->current->extras->labels : nullptr;
}

}  // namespace

std::string_view get_own_labels() noexcept {
  const label_slot* const slot = find_own_label_slot();
  return slot != nullptr ? slot->get_encoded() : std::string_view();
}

ref<label_set> exchange_own_labels(ref<label_set> labels) {
  if (!are_labels_used.load(std::memory_order_relaxed)) {
    are_labels_used.store(true, std::memory_order_relaxed);
  }
  const machine* const m = this_machine();
  if (m == nullptr) {
    return plain_thread_labels.exchange(std::move(labels));
  }
  goroutine& g = *m->current;
  if (g.extras == nullptr) {
    std::atomic_ref(g.extras).store(new goroutine_extras, std::memory_order_release);  // For an inspector.
  }
  ref<label_set> previous = g.extras->labels.exchange(std::move(labels));
  let_inspector_finish(&g);
  return previous;
}

void inherit_labels(goroutine& child) noexcept {
  const label_slot* const slot = find_own_label_slot();
  if (ref<label_set> labels = slot != nullptr ? slot->share() : ref<label_set>()) {
    if (child.extras == nullptr) {
      child.extras = new (std::nothrow) goroutine_extras;
    }
    if (child.extras != nullptr) {
      child.extras->labels.exchange(std::move(labels));
    }
  }
}

}  // namespace weft::detail
