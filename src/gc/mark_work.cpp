#include "gc/mark_work.hpp"

#include <algorithm>
#include <mutex>

#include "weft/base/detail/fatal.hpp"

namespace weft::detail::managed {

void mark_work::begin_marking(std::size_t root_jobs) noexcept {
  const std::scoped_lock lock_guard(lock_);
  jobs_left_.store(root_jobs, std::memory_order_relaxed);
  marking_ = true;
}

void mark_work::publish(std::span<const grey> greys) noexcept {
  while (!greys.empty()) {
    block* const filled = blocks_.take();
    if (filled == nullptr) {
      fail_metadata_allocation();
    }
    filled->count = std::min(greys.size(), batch);
    std::copy_n(greys.begin(), filled->count, filled->greys.begin());
    greys = greys.subspan(filled->count);
    const std::scoped_lock lock_guard(lock_);
    if (!invalidate_round()) {
      fatal("gc: a pointer to a dead object was stored; is a gc::ptr shared without a lock, or copied as bytes?");
    }
    filled->next = first_.load(std::memory_order_relaxed);
    first_.store(filled, std::memory_order_relaxed);
  }
}

bool mark_work::join(bool brings_work) noexcept {
  if (!brings_work && !has_work()) {
    return false;
  }
  const std::scoped_lock lock_guard(lock_);
  const bool joined = marking_ && (brings_work || has_work()) && invalidate_round();
  markers_ += joined ? 1 : 0;
  return joined;
}

void mark_work::leave() noexcept {
  const std::scoped_lock lock_guard(lock_);
  --markers_;
}

std::size_t mark_work::fetch(grey* into) noexcept {
  std::unique_lock lock_guard(lock_);
  block* const taken = first_.load(std::memory_order_relaxed);
  if (taken == nullptr) {
    return 0;
  }
  first_.store(taken->next, std::memory_order_relaxed);
  lock_guard.unlock();
  const std::size_t count = taken->count;
  std::copy_n(taken->greys.begin(), count, into);
  blocks_.give(*taken);
  return count;
}

std::optional<std::size_t> mark_work::take_root_job() noexcept {
  const std::scoped_lock lock_guard(lock_);
  const std::size_t left = jobs_left_.load(std::memory_order_relaxed);
  if (left == 0) {
    return std::nullopt;
  }
  jobs_left_.store(left - 1, std::memory_order_relaxed);
  return left - 1;
}

bool mark_work::open_round() noexcept {
  const std::scoped_lock lock_guard(lock_);
  if (markers_ != 0 || has_work()) {
    return false;
  }
  round_state_.store(round_state::open);
  return true;
}

bool mark_work::seal() noexcept {
  const std::scoped_lock lock_guard(lock_);
  round_state expected = round_state::open;
  marking_ = !round_state_.compare_exchange_strong(expected, round_state::sealed);
  return !marking_;
}

bool mark_work::invalidate_round() noexcept {
  round_state seen = round_state_.load();
  if (seen == round_state::open) {
    round_state_.compare_exchange_strong(seen, round_state::invalidated);
  }
  return seen != round_state::sealed;
}

}  // namespace weft::detail::managed
