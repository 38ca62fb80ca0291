// What stands behind a `response_writer`: the rules of a response that are the same in every version of HTTP. A derived
// class encodes and sends it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/http/handler.hpp"

namespace weft::detail {

class response_stream : immovable {
 public:
  [[nodiscard]] http::response_writer& get_writer() noexcept { return writer_; }

  void begin(bool answers_head) noexcept;
  /// Discards the status, the fields and the body, none of which may have been sent.
  void restart() noexcept;
  /// The context that a failure to send cancels, or null.
  void set_handler_context(const cancel_context* ctx) noexcept { handler_context_ = ctx; }
  void cancel_handler(const error& cause) const noexcept;

  /// Zero until the head is sent.
  [[nodiscard]] int get_sent_status() const noexcept { return is_head_sent_ ? status_ : 0; }
  [[nodiscard]] std::uint64_t get_sent_size() const noexcept { return sent_size_; }
  [[nodiscard]] bool is_hijacked() const noexcept { return is_hijacked_; }
  /// Why nothing more can be sent.
  [[nodiscard]] const error& get_failure() const noexcept { return failure_; }
  /// The error of a write that was cancelled before it began. The body then lacks that data.
  [[nodiscard]] const error& get_truncation() const noexcept { return truncation_; }

  // These throw `panic_error` if the handler's status or Content-Length is invalid.
  result<std::size_t> write(const context& ctx, io::const_bytes data);
  result<void> flush(const context& ctx);
  /// As `stream::copy_from_file`.
  result<std::size_t> copy_from_file(const context& ctx, const io::reader& file, std::size_t max_count);
  result<net::conn> hijack();
  void check_complete();

  /// Sends the rest.
  result<void> finish();

 protected:
  /// What is known of the body when the head is sent.
  struct body_description {
    bool is_present;
    std::optional<std::uint64_t> length;  ///< For `Content-Length`. A response to HEAD may have one.
    bool is_complete;                     ///< The handler has returned.
  };

  response_stream() = default;
  virtual ~response_stream() = default;

  [[nodiscard]] const http::headers& get_trailer() const noexcept { return writer_.trailer; }

 private:
  /// Discards any earlier head that has not been sent.
  virtual void begin_head(int status) = 0;
  /// `name` is a token, and is neither Content-Length nor Transfer-Encoding.
  virtual void add_field(std::string_view name, std::string_view value) = 0;
  virtual void end_head(const body_description& body) = 0;
  /// Sends the head if it is still unsent, then `buffered` and `data`, and with `is_last` the trailer.
  virtual result<void> send_body(const context& ctx, std::string_view buffered, std::string_view data,
                                 bool is_last) = 0;
  /// Whether the body of a response with a length reaches a socket unchanged.
  [[nodiscard]] virtual bool supports_zero_copy() const { return false; }
  /// Only if it does, and after a flush. The end of the file is `errc::unexpected_eof`, with the count.
  virtual result<std::size_t> send_file(const context& /*ctx*/, const io::reader& /*file*/, std::size_t /*size*/) {
    return 0U;
  }
  /// The connection can be hijacked only if this succeeds.
  virtual result<void> check_hijack() const { return {}; }
  /// Stops all use of the connection, and returns it with the buffered input.
  virtual result<net::conn> release_connection() = 0;

  /// Commits the head, unless nothing can be written.
  result<void> begin_write(const context& ctx);
  void commit();
  void complete_head(bool is_last);
  result<void> send(const context& ctx, std::string_view data, bool is_last);
  const error& record_failure(const error& cause);

  http::response_writer writer_{*this};
  const cancel_context* handler_context_ = nullptr;

  int status_ = 0;
  bool answers_head_ = false;
  bool is_committed_ = false;  ///< The handler's status and fields have been passed to the derived class.
  bool is_head_sent_ = false;
  bool is_hijacked_ = false;
  bool allows_body_ = true;
  bool has_type_ = false;
  std::optional<std::uint64_t> declared_size_;
  std::uint64_t written_size_ = 0;
  std::uint64_t sent_size_ = 0;
  error failure_;
  error truncation_;
  std::string buffered_;  ///< Body data that is unsent.
};

}  // namespace weft::detail
