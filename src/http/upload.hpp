// Sends a request in a goroutine of its own. A server may answer before it has read a long body, or while it reads, and
// a client that did not listen meanwhile would miss the answer or wait for ever.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "weft/io/reader.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft::detail {

/// The bytes of a body that is in memory, without using them up. A nil body is empty.
[[nodiscard]] std::optional<std::string_view> contents_of(const io::reader& body) noexcept;

/// Encodes the body of a request.
class upload_sink {
 public:
  /// The first call may have no data.
  virtual result<void> send_data(const context& ctx, std::string_view data, bool is_last) = 0;
  /// Ends the request so that the server cannot take it for complete, and interrupts the wait for the response.
  virtual void abort_request(const error& cause) = 0;

 protected:
  upload_sink() = default;
  ~upload_sink() = default;
};

class upload : immovable {
 public:
  /// It fails if the body does not have the size `length`.
  upload(const context& ctx, upload_sink& sink, io::reader body, std::optional<std::uint64_t> length);
  ~upload() { static_cast<void>(stop()); }

  /// When a response is overdue if it has not come within `timeout` of the end of the upload. While that continues,
  /// it is the time to ask again.
  [[nodiscard]] time_point get_response_deadline(interval timeout) const noexcept {
    return timeout.after(std::min(ended_at_.load(), now()));
  }
  /// Cancels what is left, and waits for the goroutine. True if all was sent.
  [[nodiscard]] bool stop();
  /// If the body could not be read, or the server did not take it in time. It has then aborted the request.
  [[nodiscard]] error fault() const { return has_fault_.load() ? fault_ : error(); }

 private:
  result<void> send_all();
  result<void> stream_body();
  error give_up(error cause);

  const cancel_context ctx_;
  upload_sink& sink_;
  const io::reader body_;
  const std::optional<std::uint64_t> length_;

  bool complete_ = false;
  error fault_;
  std::atomic<bool> has_fault_{false};
  std::atomic<time_point> ended_at_{never};
  wait_group sender_;
};

}  // namespace weft::detail
