// For descriptors that another library owns, such as a database client's socket. They are left as they are.
#pragma once

#include "weft/base/clock.hpp"
#include "weft/base/result.hpp"
#include "weft/context/context.hpp"

#pragma GCC visibility push(default)

namespace weft::io {

/// Waits, without holding a thread, until a read would not block. At the deadline, if there is one, it fails with
/// `std::errc::timed_out`.
result<void> wait_readable(const context& ctx, int descriptor, time_point deadline = {});
inline result<void> wait_readable(int descriptor, time_point deadline = {}) {
  return wait_readable({}, descriptor, deadline);
}

/// The same for a write.
result<void> wait_writable(const context& ctx, int descriptor, time_point deadline = {});
inline result<void> wait_writable(int descriptor, time_point deadline = {}) {
  return wait_writable({}, descriptor, deadline);
}

}  // namespace weft::io

#pragma GCC visibility pop
