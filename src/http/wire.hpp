// A connection as servers and clients both use it: heads and bodies come in, and pieces go out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "http/parser.hpp"
#include "http/read_timer.hpp"
#include "weft/net/conn.hpp"

namespace weft::detail {

struct body_options {
  std::uint64_t max_size = 0;  ///< Zero is no limit.
  read_timer timer = {};
  syntax_mode mode = syntax_mode::strict;
  http::headers* trailer = nullptr;  ///< Required for a chunked body.
};

/// One goroutine may read while another sends.
class http_wire {
 public:
  explicit http_wire(net::conn transport = {}) : transport_(std::move(transport)) {}

  /// Replaces the connection, and discards the state of the previous one. A buffer of the usual size is kept.
  void reset(net::conn transport) noexcept;

  [[nodiscard]] const net::conn& transport() const noexcept { return transport_; }

  /// What has come and has not been taken.
  [[nodiscard]] std::string_view buffered() const noexcept { return {input_.data() + begin_, end_ - begin_}; }
  /// Adds to it, under the transport's deadline.
  result<void> fill(const context& ctx);
  /// Adds a byte that was read from the transport behind its back.
  void append(char byte);

  /// The next head if it is all buffered, or else an empty view. That lasts until the next read. A limit of zero is
  /// none.
  result<std::string_view> take_head(std::size_t limit);
  /// Waits for it, under the transport's deadline. After a timeout it may be called again.
  result<std::string_view> read_head(const context& ctx, std::size_t limit);

  /// Fails if the declared length is over the limit.
  result<void> begin_body(const message_terms& terms, const body_options& options);
  /// The end is `errc::eof`, and nothing else is. It sets the transport's deadline. Only a cancelled call may be
  /// repeated.
  result<std::size_t> read_body(const context& ctx, io::bytes buffer);
  /// All of it has been read.
  [[nodiscard]] bool body_has_ended() const noexcept { return framing_ == body_framing::counted && remaining_ == 0; }
  /// What is left of it is buffered.
  [[nodiscard]] bool body_has_arrived() const noexcept {
    return framing_ == body_framing::counted && remaining_ <= end_ - begin_;
  }
  /// Takes a body that has arrived.
  std::string_view take_body() noexcept { return take(std::exchange(remaining_, 0)); }
  /// How much is known to be left.
  [[nodiscard]] std::uint64_t body_remaining() const noexcept { return remaining_; }
  [[nodiscard]] const error& body_failure() const noexcept { return body_failure_; }

  /// The timeout is for each 256 KiB. The count of a failure is zero only if nothing went out.
  result<void> send(const context& ctx, std::span<io::const_bytes> pieces, interval timeout) const;
  /// The same for `io::copy_n`.
  result<std::size_t> send_file(const context& ctx, const io::reader& file, std::size_t size, interval timeout) const;

 private:
  std::string_view take(std::size_t count) noexcept;
  [[nodiscard]] io::bytes room();
  result<std::size_t> next_body_data(const context& ctx, io::bytes buffer);
  result<std::size_t> receive_body(const context& ctx, io::bytes buffer);
  result<void> fill_body(const context& ctx);
  /// Between chunks: moves on to the next, if its start is buffered.
  result<void> advance_chunk();

  net::conn transport_;

  std::vector<char> input_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t searched_ = 0;  ///< So much of a head holds no end.

  body_framing framing_ = body_framing::counted;  ///< A body that has ended counts as a counted one.
  std::uint64_t remaining_ = 0;                   ///< Of the body or the chunk.
  bool follows_chunk_ = false;
  body_options options_;
  std::uint64_t allowance_ = 0;  ///< What is left of the limit.
  error body_failure_;
};

}  // namespace weft::detail
