// What stands behind the handles of io, net and os. A socket, a file, a buffer or a protocol implements an interface
// here, and a handle is put together from the parts in handle.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/base/result.hpp"
#include "weft/context/context.hpp"
#include "weft/io/bytes.hpp"
#include "weft/sched/detail/stackless.hpp"

#pragma GCC visibility push(default)

namespace weft::io {
class reader;
}  // namespace weft::io

namespace weft::detail {

enum class direction : std::uint8_t { read, write };

/// A task's wait for readiness.
struct readiness_request {
  readiness_request(context given, direction wanted) noexcept : ctx(std::move(given)), way(wanted) {}

  context ctx;
  direction way;
  bool allows_spurious = false;  ///< An event of the poller is not confirmed with a system call.
  error failure;
  wait_room<4> turn;
  wait_room<28> wait;
};

/// A task's read.
struct read_request : readiness_request {
  read_request(context given, io::bytes destination) noexcept
      : readiness_request(std::move(given), direction::read), buffer(destination) {}

  io::bytes buffer;
  std::size_t count = 0;
};

/// The state of a write that takes several system calls.
struct write_progress {
  std::span<const io::const_bytes> pieces;  ///< Those that are not completely written.
  std::size_t offset = 0;                   ///< In the first of `pieces`.
  std::size_t count = 0;                    ///< Of all bytes written.
};

/// A task's write.
struct write_request : readiness_request, write_progress {
  write_request(context given, std::span<const io::const_bytes> data) noexcept
      : readiness_request(std::move(given), direction::write), write_progress{data} {}
};

class descriptor_endpoint;

/// Something that can be closed and waited for. What is not overridden fails with `operation_not_supported`.
class resource : public counted {
 public:
  virtual result<void> close();
  /// `never` clears it.
  virtual result<void> set_deadline(direction way, time_point deadline);
  virtual result<void> await_readiness(const context& ctx, direction way);
  /// The same for a task: false if that must park, and call this again. Unless overridden, it waits on the stack.
  [[nodiscard]] virtual bool poll_readiness(readiness_request& request, wait_stage stage);
  [[nodiscard]] virtual int native_handle() const noexcept { return -1; }
};

class stream : public resource {
 public:
  virtual result<std::size_t> read(const context& ctx, io::bytes buffer);
  /// Writes all of every piece, or fails with the count.
  virtual result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces);

  /// `read` and `write` for a task, with the protocol of `poll_readiness`. Unless overridden, they wait on the stack.
  [[nodiscard]] virtual bool poll_read(read_request& request, wait_stage stage);
  [[nodiscard]] virtual bool poll_write(write_request& request, wait_stage stage);

  /// Null unless the stream's bytes are exactly those of a descriptor, so that the kernel can copy them.
  [[nodiscard]] virtual descriptor_endpoint* get_endpoint() noexcept { return nullptr; }

  /// For a stream that has no endpoint, but can pass a regular file to one: copies up to `max_count` bytes of `file`.
  /// The result is the count, after which the caller continues with `write`.
  virtual result<std::size_t> copy_from_file(const context& ctx, const io::reader& file, std::size_t max_count);

  /// All that is left to read, if it is in memory. So it can be measured, and sent twice.
  [[nodiscard]] virtual std::optional<std::string_view> contents() const noexcept { return std::nullopt; }

  /// The same for two streams that stand for one object of the program's.
  [[nodiscard]] virtual const void* identity() const noexcept { return this; }
};

}  // namespace weft::detail

#pragma GCC visibility pop
