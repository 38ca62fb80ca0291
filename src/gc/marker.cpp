#include "gc/marker.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "gc/destructors.hpp"
#include "gc/finalizer_queue.hpp"
#include "gc/roots.hpp"
#include "gc/shade.hpp"
#include "gc/specials.hpp"
#include "weft/platform/detail/byte_group.hpp"

namespace weft::detail::managed {
namespace {

/// The maximum number of words in one scan step.
constexpr std::size_t piece_words = mutator::max_shade_batch / 2;
/// A longer run is halved, so that there is something to share.
constexpr std::size_t shared_words = 16384;

/// The part of the heap whose cards one root job scans.
constexpr std::size_t card_job_bytes = std::size_t{256} << 10U;

/// The root jobs are the objects that are being destroyed or finalized, then each shard of the specials, then each
/// region of roots, then the cards. They are taken from last to first: an object that is promoted before its card is
/// read is scanned twice.
constinit std::size_t shard_jobs = 0;
constinit std::size_t region_jobs = 0;

/// Pushes the parts of the span's old objects that lie in `[from, to)`.
void grey_old_objects(mutator& self, const span& owner, word from, word to) noexcept {
  const auto slots = reinterpret_cast<word>(owner.slots);
  from = std::max(from, slots);
  to = std::min(to, slots + owner.count * owner.size);
  if (from >= to) {
    return;
  }
  word run_begin = from;
  word run_end = from;
  const auto push_run = [&] {
    if (run_begin != run_end) {
      push_grey(self, {reinterpret_cast<const word*>(run_begin), reinterpret_cast<const word*>(run_end)});
    }
  };
  const std::size_t last_index = owner.get_index(to - 1);
  for (std::size_t group = owner.get_index(from) / byte_group * byte_group; group <= last_index; group += byte_group) {
    for (std::uint32_t old = matching_bytes(owner.states + group, std::to_underlying(self.colours.old)); old != 0;
         old &= old - 1) {
      const word object = slots + (group + static_cast<std::size_t>(std::countr_zero(old))) * owner.size;
      if (object > run_end) {
        push_run();
        run_begin = std::min(object, to);
      }
      run_end = std::clamp(object + owner.size, from, to);
    }
  }
  push_run();
}

/// Returns the cost of reading the cards, as the equivalent number of scanned bytes.
std::int64_t grey_cards(mutator& self, std::size_t card_job) noexcept {
  const card_table& cards = heap.cards();
  const span_finder& finder = heap.finder();
  const word begin = finder.base + card_job * card_job_bytes;
  const word end = begin + card_job_bytes;
  for (word from = cards.find(false, begin, end); from != end;) {
    const span* const owner = finder.by_page[(from - finder.base) / page_bytes].load(std::memory_order_acquire);
    word to = (from | (page_bytes - 1)) + 1;
    if (owner != nullptr && owner->scanned) {
      to = cards.find(true, from + heap_card_bytes,
                      std::min(end, reinterpret_cast<word>(owner->first_page) + owner->pages * page_bytes));
      grey_old_objects(self, *owner, from, to);
    }
    from = cards.find(false, to, end);
  }
  return card_job_bytes / heap_card_bytes;
}

/// Returns the cost of the job itself, as the equivalent number of scanned bytes.
std::int64_t do_root_job(mutator& self, std::size_t job) noexcept {
  if (job == 0) {
    grey_objects_in_destructors(self);
    grey_finalizer_queue(self);
  } else if (job <= shard_jobs) {
    grey_specials(self, job - 1);
  } else if (job <= shard_jobs + region_jobs) {
    root_runs runs(job - 1 - shard_jobs);
    for (grey run = runs.next(); run.begin != run.end; run = runs.next()) {
      push_grey(self, run);
    }
  } else {
    return grey_cards(self, job - 1 - shard_jobs - region_jobs);
  }
  return 0;
}

/// Takes one batch of greys or runs one root job, whose cost it adds to `scanned`. Returns false if there is neither.
bool find_work(mutator& self, std::int64_t& scanned) noexcept {
  self.grey_count = work.fetch(self.greys.data());
  if (self.grey_count != 0) {
    return true;
  }
  const std::optional<std::size_t> job = work.take_root_job();
  scanned += job ? do_root_job(self, *job) : 0;
  return job.has_value();
}

/// Scans the thread's own greys, many at a time, so that `shade_all` can overlap the cache misses of their targets.
/// Returns the number of bytes scanned.
std::int64_t drain(mutator& self, std::int64_t budget) noexcept {
  const word first_pointer = heap.finder().base + pointer_tag;
  const std::size_t heap_size = heap.finder().size;
  std::array<word, mutator::max_shade_batch> targets;
  std::int64_t left = budget;
  while (left > 0 && self.grey_count != 0 && self.grey_count <= self.greys.size() / 2) {
    grey* const bottom = self.greys.data();
    grey* top = bottom + self.grey_count;
    std::size_t target_count = 0;
    while (left > 0 && top != bottom && target_count + piece_words <= targets.size()) {
      auto [next, end] = *--top;
      if (const auto length = static_cast<std::size_t>(end - next); length > piece_words) [[unlikely]] {
        if (length > shared_words) {
          *top++ = {next + length / 2, end};
          end = next + length / 2;
        }
        *top++ = {next + piece_words, end};
        end = next + piece_words;
      }
      left -= (end - next) * std::ptrdiff_t{sizeof(word)};
      for (; next != end; ++next) {  // No branch depends on the loaded word.
        const word value = load_word(next);
        targets[target_count] = value;
        target_count += value - first_pointer < heap_size ? 1 : 0;
      }
    }
    self.grey_count = static_cast<std::size_t>(top - bottom);
    self.shade_all(std::span(targets).first(target_count));
  }
  return budget - left;
}

}  // namespace

void begin_marking() noexcept {
  shard_jobs = has_specials() ? special_shards : 0;
  region_jobs = root_region_count();
  const bool is_minor = view::current().kind() == cycle_kind::minor;
  work.begin_marking(1 + shard_jobs + region_jobs + (is_minor ? heap.pages().mapped_bytes() / card_job_bytes : 0));
}

std::int64_t mark(mutator& self, marker_role role, std::int64_t budget) noexcept {
  constexpr std::int64_t share_interval = std::int64_t{64} << 10U;
  self.shade_buffered();
  if (!work.join(self.grey_count != 0)) {
    return 0;
  }
  std::int64_t scanned = 0;
  while (scanned < budget && (self.grey_count != 0 || find_work(self, scanned))) {
    if (self.grey_count > self.greys.size() / 2) {
      self.share_greys(2 * mark_work::batch);
    } else if (self.grey_count > 1 && scanned != 0 && !work.has_work()) {
      self.share_greys(self.grey_count / 2);
    }
    scanned += drain(self, share_interval);
  }
  self.publish_greys();
  pace.add_scanned(role, scanned);
  work.leave();
  return scanned;
}

}  // namespace weft::detail::managed
