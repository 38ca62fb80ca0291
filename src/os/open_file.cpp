#include "os/open_file.hpp"

#include <sys/stat.h>

#include <optional>

#include "platform/program_signals.hpp"
#include "weft/sched/thread.hpp"

namespace weft::detail {

open_file::open_file(platform::owned_descriptor number, std::string name, access way)
    : descriptor_stream(std::move(number)), name_(std::move(name)), access_(way) {}

os::file open_file::make(platform::owned_descriptor number, std::string name) {
  const access way = access_to(number.get());
  return handle_access::adopt<os::file>(new open_file(std::move(number), std::move(name), way));
}

open_file::access open_file::access_to(int number) noexcept {
  struct stat status = {};
  if (::fstat(number, &status) != 0 || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode)) {
    return access::device;
  }
  if (S_ISCHR(status.st_mode)) {
    return ::isatty(number) != 0 ? access::when_ready : access::device;
  }
  return S_ISREG(status.st_mode) ? access::regular : access::no_wait;
}

endpoint_kind open_file::get_kind() const noexcept {
  const access mode = access_.load(std::memory_order_relaxed);
  if (mode == access::regular) {
    return endpoint_kind::regular_file;
  }
  return mode == access::device ? endpoint_kind::device : endpoint_kind::other;
}

template <std::invocable NoWait, std::invocable Nonblocking>
result<std::size_t> open_file::transfer_without_waiting(int fd, direction way, NoWait no_wait,
                                                        Nonblocking nonblocking) {
  if (access_.load(std::memory_order_relaxed) == access::no_wait) {
    if (result<std::size_t> count = no_wait(); count.error() != std::errc::operation_not_supported) {
      return count;
    }
    access_.store(access::when_ready, std::memory_order_relaxed);
  }
  // A poll is cheaper than the call, and a FIFO that has not had a writer yet would read as ended.
  return platform::is_ready(fd, readiness_for(way)) ? nonblocking() : platform::would_block;
}

result<std::size_t> open_file::read_some(descriptor::turn& /*own*/, int fd, io::bytes buffer) {
  if (!is_pollable()) {
    const auto read_file = [&] { return ::read(fd, buffer.data(), buffer.size()); };
    return count_or_end(blocking([&] { return platform::posix_call(read_file); }), buffer.size());
  }
  return count_or_end(transfer_without_waiting(
                          fd, direction::read, [&] { return platform::read_without_waiting(fd, buffer); },
                          [&] { return platform::read_in_nonblocking_mode(fd, buffer); }),
                      buffer.size());
}

result<std::size_t> open_file::write_some(int fd, std::span<const iovec> pieces) {
  if (!is_pollable()) {
    const auto write_file = [&] { return ::writev(fd, pieces.data(), static_cast<int>(pieces.size())); };
    return blocking([&] { return platform::posix_call(write_file); });
  }
  std::optional<platform::broken_pipe_guard> guard;
  if (fd != STDOUT_FILENO && fd != STDERR_FILENO) {
    guard.emplace();
  }
  result<std::size_t> count = transfer_without_waiting(
      fd, direction::write, [&] { return platform::write_without_waiting(fd, pieces); },
      [&] { return platform::write_in_nonblocking_mode(fd, pieces); });
  if (guard && count.error() == std::errc::broken_pipe) {
    guard->discard_signal();
  }
  return count;
}

result<void> open_file::close() {
  return named("close", descriptor_.close(is_pollable() ? call_length::bounded : call_length::unbounded));
}

result<void> open_file::set_deadline(direction way, time_point deadline) {
  if (!is_pollable()) {
    return error(std::errc::operation_not_supported, "file type does not support deadline");
  }
  return descriptor_resource::set_deadline(way, deadline);
}

}  // namespace weft::detail
