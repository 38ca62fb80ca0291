// TLS over another connection.
//
// OpenSSL never sees the transport. It takes records from `incoming_` and leaves them in `outgoing_`, under
// `engine_lock_`, and all the waiting happens outside that lock. So nothing parks inside OpenSSL, whose errors belong
// to the thread, and one goroutine can read while another writes.
//
// A reader holds the read turn, and a writer the write turn, for a whole call. Nobody takes either before the handshake
// is complete, so that stands in for both. A reader that has something to send, such as an alert, only tries for the
// write turn: if it waited, two peers that both write more than the network holds would wait for each other.
//
// OpenSSL refuses to write while it has part of a post-handshake message, such as a session ticket. A writer then waits
// for the reader to receive the rest, or takes the read turn if there is no reader. OpenSSL sees input only in the
// calls of the read turn's holder.
//
// Operations are tasks. The blocking calls run them on the caller's stack.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <memory>
#include <string>

#include "platform/descriptor.hpp"
#include "tls/openssl.hpp"
#include "weft/async/task.hpp"
#include "weft/chan/chan.hpp"
#include "weft/context/semaphore.hpp"
#include "weft/sync/mutex.hpp"
#include "weft/tls/tls.hpp"

namespace weft::detail {

class tls_connection final : public connection {
 public:
  tls_connection(net::conn transport, openssl_ptr<SSL> engine);
  ~tls_connection() override;

  /// Null for any other kind.
  [[nodiscard]] static tls_connection* of(const net::conn& handle) noexcept;

  /// Does nothing once the handshake is complete.
  task<result<void>> shake_hands(const context& ctx);
  /// See `detail::set_default_protocols`.
  void set_default_protocols(const char* list);
  /// After the handshake.
  [[nodiscard]] tls::session describe();

  result<std::size_t> read(const context& ctx, io::bytes buffer) override;
  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) override;
  result<void> close() override;
  result<void> set_deadline(direction way, time_point deadline) override;
  result<void> await_readiness(const context& ctx, direction way) override;
  [[nodiscard]] bool poll_readiness(readiness_request& request, wait_stage stage) override;
  [[nodiscard]] bool poll_read(read_request& request, wait_stage stage) override;
  [[nodiscard]] bool poll_write(write_request& request, wait_stage stage) override;
  result<void> shut_down(direction way) override;
  result<void> set_linger(std::chrono::seconds time) override;

  [[nodiscard]] int native_handle() const noexcept override { return transport_.native_handle(); }
  [[nodiscard]] std::string local_address() const override { return transport_.local_address(); }
  [[nodiscard]] std::string remote_address() const override { return transport_.remote_address(); }
  result<void> set_no_delay(bool enabled) override { return transport_.set_no_delay(enabled); }
  result<void> set_keep_alive(std::chrono::seconds period) override { return transport_.set_keep_alive(period); }

 private:
  enum class read_mode : bool { consume, peek };

  /// The result of one call that decrypts.
  struct decryption {
    result<bool> status = false;  ///< As from `run_engine`.
    std::size_t count = 0;
    bool has_alerts = false;
    bool is_within_record = false;
  };

  [[nodiscard]] static const BIO_METHOD* buffer_method();

  /// Under the engine's lock, and with the turn for `way`. False if OpenSSL needs more input. The call returns 1 for
  /// success, as OpenSSL's do.
  template <std::invocable Call>
  result<bool> run_engine(direction way, Call call);
  [[nodiscard]] error explain_failure();
  [[nodiscard]] time_point get_deadline(direction way) const noexcept;
  [[nodiscard]] error check_usable(const context& ctx, direction way) const;

  [[nodiscard]] semaphore& get_turn(direction way) noexcept {
    return way == direction::read ? read_turn_ : write_turn_;
  }
  /// The fast path of `take_turn`.
  [[nodiscard]] bool try_take_turn(const context& ctx, direction way);
  /// Shakes hands first.
  task<result<void>> take_turn(const context& ctx, direction way);
  task<result<std::size_t>> decrypt(const context& ctx, io::bytes buffer, read_mode mode);
  task<result<void>> peek(const context& ctx);
  task<result<std::size_t>> encrypt(const context& ctx, std::span<const io::const_bytes> pieces);
  void wake_writer();
  /// `transport_` gets the write deadline for its reads while a writer makes them.
  result<void> apply_deadlines();
  /// Returns a descriptor for `linger_until_acknowledged`, if closing needs that.
  [[nodiscard]] platform::owned_descriptor prepare_close();

  // With the read turn.
  [[nodiscard]] decryption decrypt_record(io::bytes buffer, read_mode mode);
  task<result<void>> receive_records(const context& ctx);
  task<result<void>> await_input_without_buffer(const context& ctx);
  task<> send_alerts();

  // With the write turn.
  [[nodiscard]] std::string_view take_plaintext(write_progress& progress);
  result<bool> encrypt_record(std::string_view plaintext);
  task<result<void>> await_handshake_message(const context& ctx);
  /// With the read turn too.
  task<result<void>> receive_handshake_message(const context& ctx);
  task<result<void>> send_records(const context& ctx);
  task<> send_with_timeout();
  /// Queues the alert that ends the output. False if the output has ended or failed before.
  [[nodiscard]] bool announce_end();

  const net::conn transport_;
  semaphore handshake_turn_{1};
  semaphore read_turn_{1};
  semaphore write_turn_{1};
  std::array<std::atomic<time_point>, 2> deadlines_{never, never};
  std::atomic<bool> established_{false};
  std::atomic<bool> closed_{false};
  std::atomic<bool> resets_{false};  ///< Closing is to be abrupt.
  std::atomic<bool> has_received_data_{false};

  /// Publishes `writer_wakeup_`, which is nil until a writer first needs input.
  std::atomic<bool> has_writer_wakeup_{false};
  chan<void> writer_wakeup_ = nullptr;
  mutex deadline_lock_;  ///< Guards `is_writer_reading_`, and orders the calls of `apply_deadlines`.
  bool is_writer_reading_ = false;

  // The read turn guards these.
  std::unique_ptr<char[]> incoming_;
  std::size_t incoming_size_ = 0;
  std::span<const char> unread_;  ///< Within `incoming_`.
  bool filled_incoming_ = false;

  // The write turn guards these.
  std::string sending_;
  std::string joined_;  ///< Small pieces, to go in one record.
  error write_failure_;
  bool has_sent_data_ = false;

  mutex engine_lock_;  ///< Guards the rest.
  const openssl_ptr<SSL> engine_;
  std::string outgoing_;
  error failure_;
  bool may_read_input_ = false;
};

}  // namespace weft::detail
