#include "traceback/debugger.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "base/debugger_facts.hpp"
#include "sched/scheduler.hpp"
#include "traceback/inspect.hpp"

extern "C" {
[[gnu::used, gnu::visibility("default")]] constinit std::array<weft::detail::debugger_fact, 40> weft_scheduler_facts{};
}

namespace weft::detail {

void publish_debugger_facts() noexcept {
  constinit static std::array<const char*, std::numeric_limits<std::uint8_t>::max() + 1> wait_reasons{};
  for (std::size_t i = 0; i < wait_reasons.size(); ++i) {
    wait_reasons[i] = name_of(static_cast<wait_reason>(i)).data();  // Each is a literal.
  }
  const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"  // GCC and Clang support it where there is no virtual base.
  const auto own = std::to_array<debugger_fact>({
      {"wait_reasons", address(wait_reasons.data())},
      {"context.pc", platform::weft_suspended_pc},
      {"goroutine.size", sizeof(goroutine)},
      {"goroutine.id", offsetof(goroutine, id)},
      {"goroutine.context", offsetof(goroutine, context)},
      {"goroutine.stack", offsetof(goroutine, running_on)},
      {"goroutine.run", offsetof(goroutine, run)},
      {"goroutine.extras", offsetof(goroutine, extras)},
      {"goroutine.index_and_priority", offsetof(goroutine, index_and_priority)},
      {"goroutine.index_bits", goroutine::index_bits},
      {"goroutine.reason", offsetof(goroutine, reason)},
      {"goroutine.stamp", offsetof(goroutine, stamp)},
      {"stamp.waiting", std::bit_cast<std::uint32_t>(state_stamp::waiting_since({}))},
      {"extras.name", offsetof(goroutine_extras, name_for_debuggers)},
      {"origin.size", sizeof(goroutine_origin)},
      {"origin.site", offsetof(goroutine_origin, site)},
      {"origin.parent", offsetof(goroutine_origin, parent)},
      {"await.caller", offsetof(await_link, caller)},
      {"await.place", offsetof(await_link, place)},
      {"machines", address(sched.get_machine_list_address())},
      {"machine.next", offsetof(machine, next_machine)},
      {"machine.current", offsetof(machine, current)},
      {"machine.thread", offsetof(machine, thread)},
      {"machine.in_call", offsetof(machine, in_blocking_call)},
      {"machine.state", offsetof(machine, state)},
      {"machine_state.preempted", static_cast<std::uintptr_t>(machine_state::preempted)},
      {"machine.suspend_reason", offsetof(machine, unwind_context.reason)},
      {"suspend_reason.wait", static_cast<std::uintptr_t>(suspend_reason::wait)},
      {"suspend_reason.no_processor", static_cast<std::uintptr_t>(suspend_reason::no_processor)},
  });
#pragma GCC diagnostic pop
  const auto of_pool = get_descriptor_pool_facts();
  static_assert(std::tuple_size_v<decltype(own)> + std::tuple_size_v<decltype(of_pool)> < weft_scheduler_facts.size());
  std::ranges::copy(of_pool, std::ranges::copy(own, weft_scheduler_facts.begin()).out);
}

}  // namespace weft::detail
