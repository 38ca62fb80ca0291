#include "stack/default_size.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "base/settings.hpp"
#include "platform/memory.hpp"

namespace weft::detail {
namespace {

constinit bool is_reservation_limited = false;

stack_class parse_stack_size_setting(std::string_view text) noexcept {
  const std::int64_t size = parse_byte_count(text).value_or(0);
  if (size == 0 || std::cmp_greater(size, largest_stack)) {
    die({"fatal error: malformed WEFT_STACK_SIZE \"", text,
         "\"; give a whole number of bytes up to 1GiB, with an optional unit B, KiB, MiB or GiB, such as 16MiB\n"});
  }
  return class_for(static_cast<std::size_t>(size));
}

stack_class choose_stack_class() noexcept {
  if (const std::string_view setting = trim(environment("WEFT_STACK_SIZE")); !setting.empty()) {
    return parse_stack_size_setting(setting);
  }
  // Large stacks must not use up a limit that the program would meet with dense ones.
  constexpr std::uint64_t min_limit_ratio = 16;
  is_reservation_limited =
      platform::get_reservation_limit() / min_limit_ratio < max_adaptive_stack_count * large_stack_size;
  if (is_reservation_limited) {
    return dense_stack_class;
  }
  max_adaptive_stack_count =
      std::min(max_adaptive_stack_count, platform::get_address_space_size() / 4 / large_stack_size);
  return adaptive_stack_class;
}

}  // namespace

stack_class get_initial_stack_class() noexcept {
  static const stack_class initial = [] {
    const stack_class chosen = choose_stack_class();
    default_stack_class.store(chosen, std::memory_order_relaxed);
    return chosen;
  }();
  return initial;
}

bool is_default_stack_size_limited() noexcept {
  return is_reservation_limited && default_stack_class.load(std::memory_order_relaxed) == dense_stack_class;
}

}  // namespace weft::detail
