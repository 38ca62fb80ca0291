#include "platform/zero_copy.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <array>

#include "platform/program_signals.hpp"

namespace weft::detail::platform {
namespace {

/// These errors come from the file type, the file system, the open flags or a seccomp filter. An ordinary read and
/// write either succeed or report the cause for the right descriptor.
result<std::size_t> classify_unsupported(result<std::size_t> count) {
  constexpr std::array codes{EINVAL, ENOSYS, EPERM, EBADF, EXDEV, EOVERFLOW};
  if (!count && std::ranges::find(codes, count.error().code().value()) != codes.end()) {
    return std::errc::operation_not_supported;
  }
  return count;
}

/// These calls have no `MSG_NOSIGNAL`, and can raise the signal even if they return a partial count.
template <std::invocable Call>
result<std::size_t> call_without_sigpipe(std::size_t max_count, Call call) {
  const broken_pipe_guard guard;
  result<std::size_t> count = posix_call(call);
  if (count ? *count < max_count : count.error() == std::errc::broken_pipe) {
    guard.discard_signal();
  }
  return classify_unsupported(std::move(count));
}

}  // namespace

result<std::size_t> copy_between_files(int destination, int source, std::size_t max_count) {
  result<std::size_t> count =
      posix_call([&] { return ::copy_file_range(source, nullptr, destination, nullptr, max_count, 0); });
  // CIFS returns EIO where it lacks support.
  return count.error() == std::errc::io_error ? std::errc::operation_not_supported
                                              : classify_unsupported(std::move(count));
}

result<std::size_t> send_file(int destination, int source, std::size_t max_count) {
  return call_without_sigpipe(max_count, [&] { return ::sendfile(destination, source, nullptr, max_count); });
}

result<splice_buffer> splice_buffer::open() {
  constexpr int capacity = 256 << 10;
  std::array<int, 2> ends{};
  if (const auto status = posix_call([&] { return ::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK); }); !status) {
    return status.error();
  }
  splice_buffer buffer;
  buffer.reader_ = owned_descriptor(ends[0]);
  buffer.writer_ = owned_descriptor(ends[1]);
  // This fails past the user's quota of pipe memory, where a pipe has two pages and is slower than copying.
  if (const auto status = posix_call([&] { return ::fcntl(ends[0], F_SETPIPE_SZ, capacity); }); !status) {
    return status.error();
  }
  return buffer;
}

result<std::size_t> splice_buffer::fill_from(int source, std::size_t max_count) const {
  return classify_unsupported(
      posix_call([&] { return ::splice(source, nullptr, writer_.get(), nullptr, max_count, SPLICE_F_NONBLOCK); }));
}

result<std::size_t> splice_buffer::drain_to(int destination, std::size_t max_count) const {
  return call_without_sigpipe(
      max_count, [&] { return ::splice(reader_.get(), nullptr, destination, nullptr, max_count, SPLICE_F_NONBLOCK); });
}

result<std::size_t> splice_buffer::read(std::span<std::byte> buffer) const {
  return posix_call([&] { return ::read(reader_.get(), buffer.data(), buffer.size()); });
}

}  // namespace weft::detail::platform
