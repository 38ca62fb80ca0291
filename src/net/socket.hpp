#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/descriptor_stream.hpp"
#include "net/lookup.hpp"
#include "net/socket_address.hpp"
#include "weft/net/descriptors.hpp"

namespace weft::detail {

/// A non-blocking socket. One for TCP has Go's defaults, which a listener passes on to its connections.
result<platform::owned_descriptor> open_socket(const network_kind& network, int family);

struct bound_socket {
  const network_kind* network;
  platform::owned_descriptor number;
  socket_address local;
};

enum class socket_role : std::uint8_t { accepts, exchanges_datagrams, connects };

/// Sets `SO_REUSEPORT` if asked to, and then calls `control` if there is one.
result<void> apply_socket_options(int fd, bool reuse_port, const net::control_function& control);

/// What the `adopt_` functions share. After a failure `fd` is still open.
result<bound_socket> adopt_socket(int fd, socket_role role);

/// The error for a message that did not fit in a buffer of `buffer_size` bytes.
[[nodiscard]] error make_truncation_error(const socket_address& sender, std::size_t buffer_size);

/// What `listen` and `listen_packet` share, down to the message of a failure.
result<bound_socket> bind_socket(const context& ctx, std::string_view network, std::string_view address,
                                 socket_role role, const net::listen_options& options);

template <std::derived_from<resource> Interface>
class socket_resource : public descriptor_resource<Interface> {
 protected:
  explicit socket_resource(bound_socket socket)
      : descriptor_resource<Interface>(std::move(socket.number)), network_(*socket.network), local_(socket.local) {}

  [[nodiscard]] std::string subject() const override { return std::string(network_.name) + ' ' + local_.text(); }
  [[nodiscard]] const char* closed_message() const noexcept final { return "use of closed network connection"; }

  const network_kind& network_;
  socket_address local_;
};

class socket_connection final : public descriptor_stream<socket_resource<connection>> {
 public:
  socket_connection(bound_socket socket, const socket_address& remote)
      : descriptor_stream(std::move(socket)), remote_(remote) {}

  /// For a new socket, before it is shared.
  task<result<void>> connect(const context& ctx);

  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) override;
  [[nodiscard]] bool poll_write(write_request& request, wait_stage stage) override;

  [[nodiscard]] endpoint_kind get_kind() const noexcept override {
    return network_.type == SOCK_STREAM ? endpoint_kind::stream_socket : endpoint_kind::other;
  }
  [[nodiscard]] const network_kind& get_network() const noexcept { return network_; }
  [[nodiscard]] const socket_address& get_remote() const noexcept { return remote_; }

  [[nodiscard]] std::string local_address() const override { return local_.text(); }
  [[nodiscard]] std::string remote_address() const override { return remote_.text(); }
  result<void> shut_down(direction way) override;
  result<void> set_no_delay(bool enabled) override;
  result<void> set_keep_alive(std::chrono::seconds period) override;
  result<void> set_linger(std::chrono::seconds time) override;

 private:
  [[nodiscard]] std::string subject() const override { return socket_resource::subject() + "->" + remote_.text(); }
  result<std::size_t> read_some(descriptor::turn& own, int fd, io::bytes buffer) override;
  result<std::size_t> write_some(int fd, std::span<const iovec> pieces) override;
  /// Whether it is a message with more pieces than one system call takes.
  [[nodiscard]] bool must_join(std::span<const io::const_bytes> pieces) const noexcept {
    return pieces.size() > max_piece_count && network_.type != SOCK_STREAM;
  }
  /// One attempt at reading TCP. Sets `drained` if it knows that the next would block.
  result<std::size_t> receive_stream(int number, io::bytes buffer, bool& drained);

  // For the holder of the turn to read.
  bool last_read_was_full_ = false;
  std::uint8_t wasted_reads_ = 0;  ///< Those that found nothing after a full one.
  const socket_address remote_;
};

}  // namespace weft::detail
