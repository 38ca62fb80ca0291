#include "platform/descriptor.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <mutex>
#include <string>

#include "base/sanitizer.hpp"

namespace weft::detail::platform {
namespace {

/// The C library makes each socket call a cancellation point, at the price of two locked instructions. These calls
/// never block, so they go straight to the kernel, unless a sanitizer needs to see them.
template <class Function, class... Args>
result<std::size_t> socket_call(long number, Function* function, Args... args) {
  return posix_call([&] { return under_asan() || under_tsan() ? function(args...) : ::syscall(number, args...); });
}

/// Opening a pseudoterminal's master again creates another terminal, and /dev/tty may stand for another by now. Opening
/// a serial port raises its modem lines.
bool is_safe_to_reopen(int fd) noexcept {
  struct stat status = {};
  unsigned device = 0;
  int modem_lines = 0;
  return ::fstat(fd, &status) == 0 &&
         (S_ISFIFO(status.st_mode) || (S_ISCHR(status.st_mode) && ::ioctl(fd, TIOCGDEV, &device) == 0 &&
                                       device == status.st_rdev && ::ioctl(fd, TIOCMGET, &modem_lines) != 0));
}

// The private description is not cached, since the program may redirect a standard descriptor with dup2.
template <std::invocable<int> Call>
result<std::size_t> call_in_nonblocking_mode(int fd, int access_mode, Call call) {
  const int access_flags = ::fcntl(fd, F_GETFL) & O_ACCMODE;
  if ((access_flags == access_mode || access_flags == O_RDWR) && is_safe_to_reopen(fd)) {
    const std::string path = std::format("/proc/thread-self/fd/{}", fd);
    if (const result<owned_descriptor> reopened =
            posix_open([&] { return ::open(path.c_str(), access_mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC); })) {
      return posix_call([&] { return call(reopened->get()); });
    }
  }
  constinit static std::mutex flags_lock;  // Two descriptors may share the flags.
  const std::scoped_lock lock(flags_lock);
  const int flags = ::fcntl(fd, F_GETFL);
  result<std::size_t> count = posix_call([&] { return ::fcntl(fd, F_SETFL, flags | O_NONBLOCK); });
  if (count) {
    count = posix_call([&] { return call(fd); });
    ::fcntl(fd, F_SETFL, flags);
  }
  return count;
}

}  // namespace

result<owned_descriptor> duplicate(int descriptor) {
  return posix_open([&] { return ::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); });
}

// Sockets take RWF_NOWAIT, and so do pipes since Linux 6.4. Terminals do not.
result<std::size_t> read_without_waiting(int descriptor, std::span<std::byte> buffer) {
  const iovec piece{buffer.data(), buffer.size()};
  return posix_call([&] { return ::preadv2(descriptor, &piece, 1, -1, RWF_NOWAIT); });
}

result<std::size_t> write_without_waiting(int descriptor, std::span<const iovec> pieces) {
  return posix_call(
      [&] { return ::pwritev2(descriptor, pieces.data(), static_cast<int>(pieces.size()), -1, RWF_NOWAIT); });
}

result<std::size_t> read_in_nonblocking_mode(int descriptor, std::span<std::byte> buffer) {
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): `fd` is non-blocking.
  const auto read_buffer = [&](int fd) { return ::read(fd, buffer.data(), buffer.size()); };
  return call_in_nonblocking_mode(descriptor, O_RDONLY, read_buffer);
}

result<std::size_t> write_in_nonblocking_mode(int descriptor, std::span<const iovec> pieces) {
  return call_in_nonblocking_mode(descriptor, O_WRONLY,
                                  [&](int fd) { return ::writev(fd, pieces.data(), static_cast<int>(pieces.size())); });
}

result<std::size_t> send_bytes(int socket, std::span<const iovec> pieces) {
  if (pieces.size() == 1) [[likely]] {
    return socket_call(SYS_sendto, ::sendto, socket, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL, nullptr, 0U);
  }
  msghdr message{};
  message.msg_iov = const_cast<iovec*>(pieces.data());
  message.msg_iovlen = pieces.size();
  return socket_call(SYS_sendmsg, ::sendmsg, socket, &message, MSG_NOSIGNAL);
}

result<std::size_t> receive_bytes(int socket, std::span<std::byte> buffer) {
  return socket_call(SYS_recvfrom, ::recvfrom, socket, buffer.data(), buffer.size(), 0, nullptr, nullptr);
}

result<std::size_t> receive_message(int socket, std::span<std::byte> buffer) {
  iovec piece{buffer.data(), buffer.size()};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  return socket_call(SYS_recvmsg, ::recvmsg, socket, &message, MSG_TRUNC);
}

result<void> report_unread_bytes(int socket) { return set_socket_option(socket, IPPROTO_TCP, TCP_INQ, 1); }

result<std::size_t> receive_reporting(int socket, std::span<std::byte> buffer, bool& drained) {
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
  iovec piece{buffer.data(), buffer.size()};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  result<std::size_t> got = socket_call(SYS_recvmsg, ::recvmsg, socket, &message, 0);
  if (const cmsghdr* const note = CMSG_FIRSTHDR(&message);
      got && note != nullptr && note->cmsg_level == IPPROTO_TCP && note->cmsg_type == TCP_CM_INQ) {
    int unread = 0;
    std::memcpy(&unread, &control[CMSG_LEN(0)], sizeof unread);
    drained = unread == 0;
  }
  return got;
}

// A repeated connect reports the outcome of the first. On loopback that is known by the time the first returns.
result<bool> advance_connection(int socket, const sockaddr* peer, socklen_t length) {
  const auto attempt = [&] { return posix_call([&] { return ::connect(socket, peer, length); }).error(); };
  error outcome = attempt();
  if (outcome == std::errc::operation_in_progress) {
    outcome = attempt();
  }
  if (outcome == std::errc::connection_already_in_progress) {
    return false;
  }
  return !outcome || outcome == std::errc::already_connected ? result<bool>(true) : outcome;
}

result<void> set_keep_alive(int socket, std::chrono::seconds period) {
  constexpr std::chrono::seconds longest{32767};
  const auto seconds = static_cast<int>(std::clamp(period, std::chrono::seconds::zero(), longest).count());
  if (seconds != 0) {
    for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL}) {
      if (result<void> set = set_socket_option(socket, IPPROTO_TCP, option, seconds); !set) {
        return set;
      }
    }
  }
  return set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, seconds != 0 ? 1 : 0);
}

}  // namespace weft::detail::platform
