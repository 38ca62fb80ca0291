// The contract for descriptors, where POSIX alone is not enough or not the same everywhere.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <span>
#include <system_error>
#include <utility>

#include "weft/base/result.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::platform {

/// Makes a call that returns -1 and sets `errno` on failure, again for as long as a signal interrupts it.
template <std::invocable Call>
result<std::size_t> posix_call(Call call) {
  for (;;) {
    if (const auto returned = call(); returned != -1) {
      return static_cast<std::size_t>(returned);
    }
    if (errno != EINTR) {
      return static_cast<std::errc>(errno);
    }
  }
}

/// What a call that was told not to wait fails with, if it would have had to.
inline constexpr std::errc would_block = std::errc::resource_unavailable_try_again;

/// Closes a descriptor when it goes.
class owned_descriptor {
 public:
  owned_descriptor() noexcept = default;
  explicit owned_descriptor(int number) noexcept : number_(number) {}
  owned_descriptor(owned_descriptor&& other) noexcept : number_(other.release()) {}
  owned_descriptor& operator=(owned_descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~owned_descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  [[nodiscard]] int get() const noexcept { return number_; }
  [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

/// As `posix_call`, for a call that returns a new descriptor.
template <std::invocable Call>
result<owned_descriptor> posix_open(Call call) {
  const result<std::size_t> number = posix_call(call);
  if (!number) {
    return number.error();
  }
  return owned_descriptor(static_cast<int>(*number));
}

/// A second descriptor for the same file. It is closed by `exec`, and is none of the three standard ones.
result<owned_descriptor> duplicate(int descriptor);

// For a descriptor that is in blocking mode and must stay so, since other processes share that mode. These fail with
// `would_block` instead of waiting, or with `operation_not_supported` where the system cannot do that for the file.
result<std::size_t> read_without_waiting(int descriptor, std::span<std::byte> buffer);
result<std::size_t> write_without_waiting(int descriptor, std::span<const iovec> pieces);

// For the files that those two do not support, such as terminals and named pipes. They use a private, non-blocking open
// file description. Where opening one is impossible or has side effects, they set `O_NONBLOCK` during the call.
result<std::size_t> read_in_nonblocking_mode(int descriptor, std::span<std::byte> buffer);
result<std::size_t> write_in_nonblocking_mode(int descriptor, std::span<const iovec> pieces);

// For a non-blocking socket. Sending raises no `SIGPIPE`.
result<std::size_t> send_bytes(int socket, std::span<const iovec> pieces);
result<std::size_t> receive_bytes(int socket, std::span<std::byte> buffer);
/// Returns the full size of the message, which may exceed that of `buffer`.
result<std::size_t> receive_message(int socket, std::span<std::byte> buffer);

/// Asks TCP to tell with each read whether more has come. Not every system can.
result<void> report_unread_bytes(int socket);
/// `receive_bytes` for such a socket. It sets `drained` if it learns that nothing is left, not even the end.
result<std::size_t> receive_reporting(int socket, std::span<std::byte> buffer, bool& drained);

/// Starts to connect a non-blocking socket, or finds out how that has gone. False while it is under way.
/// `would_block` means that a Unix listener's backlog is full, and no event tells when that changes.
result<bool> advance_connection(int socket, const sockaddr* peer, socklen_t length);

/// Has TCP probe a connection that has been idle for `period`, and then at that interval. Zero turns that off.
/// Connections inherit it from their listener.
result<void> set_keep_alive(int socket, std::chrono::seconds period);

template <class Value>
result<void> set_socket_option(int socket, int level, int name, const Value& value) {
  return posix_call([&] { return ::setsockopt(socket, level, name, &value, sizeof value); }).error();
}

}  // namespace weft::detail::platform

#pragma GCC visibility pop
