#include "gc/startup.hpp"

#include <algorithm>
#include <mutex>
#include <new>

#include "base/check.hpp"
#include "base/sanitizer.hpp"
#include "base/settings.hpp"
#include "gc/background.hpp"
#include "gc/destructors.hpp"
#include "gc/phase.hpp"
#include "gc/roots.hpp"
#include "gc/state.hpp"
#include "gc/tuning.hpp"
#include "platform/process.hpp"
#include "sched/scheduler.hpp"

namespace weft::detail::managed {
namespace {

std::int64_t memory_limit_from_environment() noexcept {
  const std::string_view text = environment("GOMEMLIMIT");
  const std::optional<std::int64_t> limit = parse_memory_limit(text);
  if (!limit) {
    die({"fatal error: malformed GOMEMLIMIT \"", text,
         "\"; give a whole number of bytes with an optional unit B, KiB, MiB, GiB or TiB, such as 512MiB, or off\n"});
  }
  return *limit;
}

/// 90% of the container's limit. The rest is for the kernel's memory, and for overshoot.
std::int64_t get_default_memory_limit() noexcept {
  try {
    const std::optional<std::int64_t> container_limit = platform::get_container_memory_limit();
    return container_limit ? *container_limit / 10 * 9 : no_limit;
  } catch (const std::bad_alloc&) {
    fail_metadata_allocation();
  }
}

/// Reports a malformed setting at process start instead of at the first allocation.
[[gnu::constructor]] void prepare_collector() noexcept { static_cast<void>(memory_limit_from_environment()); }

static_assert(platform::address_range::alignment % region_bytes == 0, "no region of the heap may have shadow slots");

void start_collector() noexcept {
  if (!heap.start(platform::total_memory(), queue_destructors) || !start_roots()) {
    fatal("out of memory: cannot start the managed heap; the process is at its limit of address space");
  }
  if (under_lsan()) {
    __lsan_register_root_region(heap.pages().base(), heap.pages().capacity());
  }
  debug = {.trace = debug_setting("gctrace", 0) > 0, .audit = debug_setting("gccheckmark", checked_build ? 1 : 0) > 0};
  pace.set_percent(parse_percent(environment("GOGC")));
  pace.set_limit(memory_limit_from_environment());
  pace.set_default_limit(get_default_memory_limit());
  shared.heap_base = heap.finder().base;
  shared.heap_size = heap.finder().size;
  shared.heap_cards = heap.cards().data();
  view::initial().make_current();
  start_background();
}

}  // namespace

void ensure_collector_slow() noexcept {
  constinit static std::once_flag once;
  ensure_started();
  const race_disable_scope hidden;
  std::call_once(once, start_collector);
}

}  // namespace weft::detail::managed
