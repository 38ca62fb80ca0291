#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "io/descriptor_stream.hpp"
#include "weft/os/file.hpp"

namespace weft::detail {

/// What stands behind an `os::file`.
///
/// `O_NONBLOCK` belongs to all who share a pipe or a terminal, the shell and child processes included, so it is not
/// left set. Each call asks not to wait instead.
class open_file final : public descriptor_stream<descriptor_resource<stream>> {
 public:
  [[nodiscard]] static os::file make(platform::owned_descriptor number, std::string name);
  /// Null unless the stream is a file.
  [[nodiscard]] static open_file* of(stream* any) noexcept { return dynamic_cast<open_file*>(any); }

  result<void> close() override;
  result<void> set_deadline(direction way, time_point deadline) override;

  /// Calls `call` with the descriptor, which stays open meanwhile, and names a failure.
  template <std::invocable<int> Call>
  std::invoke_result_t<Call, int> use(const char* operation, Call call) {
    return named(operation, descriptor_.use(call));
  }

  [[nodiscard]] std::string subject() const override { return name_; }
  [[nodiscard]] endpoint_kind get_kind() const noexcept override;

 private:
  enum class access : std::uint8_t {
    regular,     ///< A regular file.
    device,      ///< A directory, or a device other than a terminal.
    no_wait,     ///< A pipe or a socket.
    when_ready,  ///< A terminal, or a pipe that turned out not to support `read_without_waiting`.
  };

  open_file(platform::owned_descriptor number, std::string name, access way);

  [[nodiscard]] const char* closed_message() const noexcept override { return "file already closed"; }
  [[nodiscard]] static access access_to(int number) noexcept;

  [[nodiscard]] bool is_pollable() const noexcept { return get_kind() == endpoint_kind::other; }

  template <std::invocable NoWait, std::invocable Nonblocking>
  result<std::size_t> transfer_without_waiting(int fd, direction way, NoWait no_wait, Nonblocking nonblocking);
  result<std::size_t> read_some(descriptor::turn& own, int fd, io::bytes buffer) override;
  result<std::size_t> write_some(int fd, std::span<const iovec> pieces) override;

  const std::string name_;
  std::atomic<access> access_;  ///< Changes only from `no_wait` to `when_ready`, and a stale reading finds that again.
};

}  // namespace weft::detail
