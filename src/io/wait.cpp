#include "weft/io/wait.hpp"

#include <fcntl.h>

#include <format>
#include <string>

#include "io/descriptor_resource.hpp"

namespace weft {
namespace detail {
namespace {

result<void> await_copy(const context& ctx, int number, direction way, time_point deadline) {
  // Closing a copy of a regular file would drop the process's locks on it. Such a file is always ready.
  if (platform::is_ready(number, readiness_for(way))) {
    const auto is_open = platform::posix_call([&] { return ::fcntl(number, F_GETFD); });
    return is_open ? ctx.error() : is_open.error();
  }
  // The wait is on a copy, so the owner may close its number at any time, and any number of waits may overlap.
  result<platform::owned_descriptor> copy = platform::duplicate(number);
  if (!copy) {
    return copy.error();
  }
  descriptor watched(std::move(*copy));
  static_cast<void>(watched.set_deadline(way, deadline == time_point() ? never : deadline));
  return watched.await_readiness(ctx, way);
}

result<void> await_foreign(const context& ctx, int number, direction way, time_point deadline) {
  const result<void> waited = await_copy(ctx, number, way, deadline);
  return waited ? waited : in_operation(std::format("wait for descriptor {}", number), waited.error());
}

}  // namespace
}  // namespace detail

result<void> io::wait_readable(const context& ctx, int descriptor, time_point deadline) {
  return detail::await_foreign(ctx, descriptor, detail::direction::read, deadline);
}

result<void> io::wait_writable(const context& ctx, int descriptor, time_point deadline) {
  return detail::await_foreign(ctx, descriptor, detail::direction::write, deadline);
}

}  // namespace weft
