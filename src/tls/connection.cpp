#include "tls/connection.hpp"

#include <algorithm>
#include <mutex>
#include <new>

#include "async/nested_task.hpp"
#include "io/interruption.hpp"
#include "tls/linger.hpp"
#include "weft/async/chan.hpp"
#include "weft/async/io.hpp"
#include "weft/async/sync.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t record_size = SSL3_RT_MAX_PLAIN_LENGTH;
/// Each system call moves up to this much, once a connection has shown that it carries that much.
constexpr std::size_t batch_size = 4 * record_size;
/// A batch once it is encrypted, with the record that takes it past its size.
constexpr std::size_t batch_capacity = batch_size + 2 * record_size;
constexpr std::size_t first_input_size = 2048;
/// A peer can provoke alerts, and need not read them.
constexpr std::size_t max_unsent_size = 16 * batch_size;
/// How long an alert may wait for room. Nobody is told if it is lost.
constexpr duration alert_timeout = std::chrono::milliseconds(250);

error truncation() { return {std::errc::connection_aborted, "tls: unexpected EOF"}; }

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

std::string subject_of(const X509& certificate) {
  const openssl_ptr<BIO> printed(BIO_new(BIO_s_mem()));
  if (!printed) {
    throw std::bad_alloc();
  }
  constexpr unsigned long in_utf8 = XN_FLAG_RFC2253 & ~static_cast<unsigned long>(ASN1_STRFLGS_ESC_MSB);
  X509_NAME_print_ex(printed.get(), X509_get_subject_name(&certificate), 0, in_utf8);
  char* text = nullptr;
  const long size = BIO_ctrl(printed.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&text));
  return {text, text + size};
}

/// An end of the transport's input, where TLS needs more.
error map_eof_to_truncation(const error& cause) {
  return cause == errc::eof ? truncation() : cause.with_transferred(0);
}

task<result<void>> acquire_turn(const context& ctx, semaphore& turn) {
  if (ctx.done() && !turn.try_acquire()) {
    co_return turn.acquire(ctx);
  }
  if (!ctx.done()) {
    co_await async::acquire(turn);
  }
  co_return {};
}

/// Implements `poll_read` or `poll_write` with the task that `make_task` returns.
template <class Request, std::invocable MakeTask>
bool poll_transfer(Request& request, wait_stage stage, MakeTask make_task) {
  const std::optional<result<std::size_t>> count =
      nested_task<result<std::size_t>>::poll(request.turn, stage, make_task);
  if (count) {
    request.count = count->value_or(0U);
    request.failure = count->error();
  }
  return count.has_value();
}

}  // namespace

const BIO_METHOD* tls_connection::buffer_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weft");
    if (made == nullptr) {
      throw std::bad_alloc();
    }
    BIO_meth_set_read_ex(made, [](BIO* self, char* room, std::size_t size, std::size_t* count) noexcept {
      auto& connection = *static_cast<tls_connection*>(BIO_get_data(self));
      std::span<const char> no_input;
      std::span<const char>& unread = connection.may_read_input_ ? connection.unread_ : no_input;
      *count = std::min(size, unread.size());
      std::copy_n(unread.data(), *count, room);
      unread = unread.subspan(*count);
      if (*count == 0) {
        BIO_set_retry_read(self);
        return 0;
      }
      return 1;
    });
    BIO_meth_set_write_ex(made, [](BIO* self, const char* data, std::size_t size, std::size_t* count) noexcept {
      std::string& outgoing = static_cast<tls_connection*>(BIO_get_data(self))->outgoing_;
      BIO_clear_retry_flags(self);
      try {
        outgoing.append(data, size);
      } catch (const std::bad_alloc&) {
        return 0;
      }
      *count = size;
      return outgoing.size() <= max_unsent_size ? 1 : 0;
    });
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) noexcept { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

tls_connection::tls_connection(net::conn transport, openssl_ptr<SSL> engine)
    : transport_(std::move(transport)), engine_(std::move(engine)) {
  BIO* const buffers = BIO_new(buffer_method());
  if (buffers == nullptr) {
    throw std::bad_alloc();
  }
  BIO_set_data(buffers, this);
  BIO_set_init(buffers, 1);
  SSL_set_bio(engine_.get(), buffers, buffers);
}

tls_connection::~tls_connection() {
  if (!closed_.load()) {
    linger_until_acknowledged(prepare_close());
  }
}

tls_connection* tls_connection::of(const net::conn& handle) noexcept {
  return dynamic_cast<tls_connection*>(handle_access::core(handle));
}

template <std::invocable Call>
result<bool> tls_connection::run_engine(direction way, Call call) {
  if (failure_) [[unlikely]] {
    return failure_;
  }
  const openssl_call hidden;
  if (ERR_peek_error() != 0) [[unlikely]] {  // Other code on this thread left it, and it would be taken for ours.
    ERR_clear_error();
  }
  may_read_input_ = way == direction::read;
  const int outcome = call();
  may_read_input_ = false;
  if (outcome == 1) {
    return true;
  }
  switch (SSL_get_error(engine_.get(), outcome)) {
    case SSL_ERROR_WANT_READ:
      return false;
    case SSL_ERROR_ZERO_RETURN:
      return errc::eof;
    default:
      return failure_ = explain_failure();
  }
}

error tls_connection::explain_failure() {
  std::string cause = is_peer_alert(ERR_peek_error()) ? "the peer sent " : "";
  cause += take_openssl_error();
  const long verdict = SSL_get_verify_result(engine_.get());
  if (verdict != X509_V_OK && SSL_get_verify_mode(engine_.get()) != SSL_VERIFY_NONE) {
    cause += ": ";
    cause += X509_verify_cert_error_string(verdict);
  }
  return {std::errc::protocol_error,
          (established_.load() ? "tls: connection with " : "tls: handshake with ") + remote_address() + ": " + cause};
}

time_point tls_connection::get_deadline(direction way) const noexcept {
  return deadlines_[static_cast<std::size_t>(way)].load();
}

error tls_connection::check_usable(const context& ctx, direction way) const {
  const error cause = check_interruption(closed_.load(), ctx, get_deadline(way));
  return cause && cause == errc::closed ? error(errc::closed, "use of closed network connection") : cause;
}

task<result<void>> tls_connection::shake_hands(const context& ctx) {
  if (established_.load(std::memory_order_acquire)) {
    co_return {};
  }
  // The handshake has its own turn: its caller may next block in a read with the read turn, which would stall writers.
  if (result<void> taken = co_await acquire_turn(ctx, handshake_turn_); !taken) {
    co_return taken;
  }
  const std::scoped_lock turn(std::adopt_lock, handshake_turn_);
  while (!established_.load()) {
    std::unique_lock lock(engine_lock_);
    const result<bool> complete = run_engine(direction::read, [this] { return SSL_do_handshake(engine_.get()); });
    // What is left for such a server to send is a session ticket, and that waits for the first write. A client that
    // only writes would never read it, and closing with input unread resets the connection and drops what is unsent.
    const bool holds_ticket =
        complete.value_or(false) && SSL_is_server(engine_.get()) == 1 && SSL_version(engine_.get()) >= TLS1_3_VERSION;
    lock.unlock();
    if (!complete) {
      co_await send_with_timeout();
      co_return map_eof_to_truncation(complete.error());
    }
    result<void> status;
    if (!holds_ticket) {
      status = co_await send_records(ctx);
    }
    if (status && !*complete) {
      status = co_await receive_records(ctx);
    }
    if (!status) {
      co_return map_eof_to_truncation(status.error());
    }
    established_.store(*complete, std::memory_order_release);
  }
  co_return {};
}

void tls_connection::set_default_protocols(const char* list) {
  const std::scoped_lock lock(engine_lock_);
  SSL_set_app_data(engine_.get(), const_cast<char*>(list));
}

tls::session tls_connection::describe() {
  const std::scoped_lock hold(engine_lock_);
  const SSL* const engine = engine_.get();
  const unsigned char* protocol = nullptr;
  unsigned protocol_size = 0;
  SSL_get0_alpn_selected(engine, &protocol, &protocol_size);
  const X509* const peer = SSL_get0_peer_certificate(engine);
  const bool verified = peer != nullptr && SSL_get_verify_mode(engine) != SSL_VERIFY_NONE;
  return {.version = SSL_get_version(engine),
          .cipher = text_or_empty(SSL_CIPHER_standard_name(SSL_get_current_cipher(engine))),
          .protocol = {protocol, protocol + protocol_size},
          .server_name = text_or_empty(SSL_get_servername(engine, TLSEXT_NAMETYPE_host_name)),
          .peer_subject = verified ? subject_of(*peer) : "",
          .resumed = SSL_session_reused(engine) == 1};
}

task<result<void>> tls_connection::receive_records(const context& ctx) {
  if (!incoming_ || (filled_incoming_ && incoming_size_ < batch_size)) {
    incoming_size_ = std::clamp(incoming_size_ * (filled_incoming_ ? 4 : 1), first_input_size, batch_size);
    incoming_ = std::make_unique_for_overwrite<char[]>(incoming_size_);
  }
  const result<std::size_t> count = co_await async::read(ctx, transport_, io::bytes(incoming_.get(), incoming_size_));
  unread_ = {incoming_.get(), count.value_or(0U)};
  filled_incoming_ = unread_.size() == incoming_size_;
  co_return count.error();
}

task<result<void>> tls_connection::await_input_without_buffer(const context& ctx) {
  unread_ = {};
  incoming_.reset();
  co_return co_await wait_for_input_event(ctx, transport_);
}

task<result<void>> tls_connection::send_records(const context& ctx) {
  {
    const std::scoped_lock lock(engine_lock_);
    if (sending_.empty()) {
      sending_.swap(outgoing_);
    } else {
      sending_ += std::exchange(outgoing_, {});
    }
  }
  if (sending_.empty()) {
    co_return {};
  }
  const result<std::size_t> sent = co_await async::write(ctx, transport_, sending_);
  sending_.erase(0, sent ? *sent : sent.error().transferred());
  // So an idle connection keeps no batch, and the busy ones reuse memory that is still in the cache.
  if (sending_.empty() && sending_.capacity() >= batch_size) {
    sending_.shrink_to_fit();
  }
  co_return sent.error();
}

result<std::size_t> tls_connection::read(const context& ctx, io::bytes buffer) {
  return decrypt(ctx, buffer, read_mode::consume).get();
}

bool tls_connection::poll_read(read_request& request, wait_stage stage) {
  return poll_transfer(request, stage, [&] { return decrypt(request.ctx, request.buffer, read_mode::consume); });
}

result<std::size_t> tls_connection::write(const context& ctx, std::span<const io::const_bytes> pieces) {
  return encrypt(ctx, pieces).get();
}

bool tls_connection::poll_write(write_request& request, wait_stage stage) {
  return poll_transfer(request, stage, [&] { return encrypt(request.ctx, request.pieces); });
}

result<void> tls_connection::await_readiness(const context& ctx, direction way) {
  return way == direction::write ? transport_.wait_writable(ctx) : peek(ctx).get();
}

bool tls_connection::poll_readiness(readiness_request& request, wait_stage stage) {
  if (request.way == direction::write) {
    return handle_access::core(transport_)->poll_readiness(request, stage);
  }
  const std::optional<result<void>> status =
      nested_task<result<void>>::poll(request.turn, stage, [&] { return peek(request.ctx); });
  request.failure = status ? status->error() : error();
  return status.has_value();
}

task<result<void>> tls_connection::peek(const context& ctx) {
  std::array<char, 1> first{};
  const result<std::size_t> count = co_await decrypt(ctx, first, read_mode::peek);
  co_return count || count.error() == errc::eof ? error() : count.error();
}

tls_connection::decryption tls_connection::decrypt_record(io::bytes buffer, read_mode mode) {
  const std::scoped_lock lock(engine_lock_);
  SSL* const engine = engine_.get();
  const std::size_t unsent_size = outgoing_.size();
  decryption outcome;
  // Asking OpenSSL when it has nothing to work on would cost as much as a small record does.
  if (!unread_.empty() || SSL_has_pending(engine) == 1 || failure_ ||
      (SSL_get_shutdown(engine) & SSL_RECEIVED_SHUTDOWN) != 0) {
    const auto call = mode == read_mode::peek ? SSL_peek_ex : SSL_read_ex;
    outcome.status =
        run_engine(direction::read, [&] { return call(engine, buffer.data(), buffer.size(), &outcome.count); });
  }
  outcome.has_alerts = outgoing_.size() != unsent_size;
  outcome.is_within_record = SSL_has_pending(engine) == 1 || SSL_rstate_string(engine)[1] == 'B';
  return outcome;
}

task<result<std::size_t>> tls_connection::decrypt(const context& ctx, io::bytes buffer, read_mode mode) {
  if (!try_take_turn(ctx, direction::read)) {
    if (const result<void> taken = co_await take_turn(ctx, direction::read); !taken) {
      co_return taken.error();
    }
  }
  const defer release_turn{[this] {
    read_turn_.release();
    wake_writer();
  }};
  std::size_t count = 0;
  while (count < buffer.size()) {
    const decryption step = decrypt_record(buffer.subspan(count), mode);
    if (step.has_alerts) [[unlikely]] {
      co_await send_alerts();
    }
    count += step.count;
    if (step.count != 0 && !unread_.empty()) {
      continue;
    }
    if (count != 0) {
      break;  // A failure is met again by the next call.
    }
    if (!step.status) {
      co_return step.status.error();
    }
    wake_writer();
    result<void> status;
    if (mode == read_mode::peek && incoming_size_ > first_input_size) {
      status = co_await await_input_without_buffer(ctx);
    }
    if (status) {
      status = co_await receive_records(ctx);
    }
    if (!status) {
      // As in Go, an end between records needs no announcement: too many peers leave that out.
      co_return step.is_within_record ? map_eof_to_truncation(status.error()) : status.error();
    }
  }
  if (count != 0) {
    has_received_data_.store(true, std::memory_order_relaxed);  // A stale value only makes `close` linger.
  }
  co_return count;
}

bool tls_connection::try_take_turn(const context& ctx, direction way) {
  return established_.load(std::memory_order_acquire) &&
         find_interruption(closed_.load(), ctx, get_deadline(way)) == interruption::none && get_turn(way).try_acquire();
}

task<result<void>> tls_connection::take_turn(const context& ctx, direction way) {
  result<void> status = check_usable(ctx, way);
  if (status) {
    status = co_await shake_hands(ctx);
  }
  if (status) {
    status = co_await acquire_turn(ctx, get_turn(way));
  }
  co_return status;
}

std::string_view tls_connection::take_plaintext(write_progress& progress) {
  joined_.clear();
  while (!progress.pieces.empty() && joined_.size() < record_size) {
    const std::string_view piece = progress.pieces.front().text();
    const std::string_view part = piece.substr(progress.offset, record_size - joined_.size());
    progress.offset += part.size();
    if (progress.offset == piece.size()) {
      progress.pieces = progress.pieces.subspan(1);
      progress.offset = 0;
    }
    if (joined_.empty() && (part.size() == record_size || progress.pieces.empty())) {
      return part;
    }
    joined_ += part;
  }
  return joined_;
}

result<bool> tls_connection::encrypt_record(std::string_view plaintext) {
  if (plaintext.empty()) {
    return true;
  }
  const std::scoped_lock lock(engine_lock_);
  if (plaintext.size() == record_size) {
    outgoing_.reserve(batch_capacity);
  }
  std::size_t count = 0;
  result<bool> is_done = run_engine(
      direction::write, [&] { return SSL_write_ex(engine_.get(), plaintext.data(), plaintext.size(), &count); });
  return is_done || failure_ ? std::move(is_done) : std::errc::broken_pipe;
}

task<result<std::size_t>> tls_connection::encrypt(const context& ctx, std::span<const io::const_bytes> pieces) {
  if (!try_take_turn(ctx, direction::write)) {
    if (const result<void> taken = co_await take_turn(ctx, direction::write); !taken) {
      co_return taken.error();
    }
  }
  const std::scoped_lock turn(std::adopt_lock, write_turn_);
  if (write_failure_) {
    co_return write_failure_;
  }
  write_progress progress{pieces};
  std::size_t sent_count = 0;
  result<void> status;
  do {
    const std::string_view plaintext = take_plaintext(progress);
    result<bool> is_encrypted = encrypt_record(plaintext);
    while (is_encrypted && !*is_encrypted) {
      status = co_await await_handshake_message(ctx);
      is_encrypted = status ? encrypt_record(plaintext) : status.error();
    }
    status = is_encrypted.error();
    if (!status && progress.count == 0) {
      co_return status.error();  // Nothing was encrypted, so a later write is still valid.
    }
    progress.count += plaintext.size();
    if (status && (progress.pieces.empty() || progress.count - sent_count >= batch_size)) {
      status = co_await send_records(ctx);
      sent_count = status ? progress.count : sent_count;
    }
  } while (status && !progress.pieces.empty());
  has_sent_data_ = status.has_value();
  if (!status) {
    write_failure_ = status.error().with_transferred(0);
    co_return write_failure_.with_transferred(sent_count);
  }
  co_return sent_count;
}

void tls_connection::wake_writer() {
  if (has_writer_wakeup_.load()) [[unlikely]] {
    static_cast<void>(writer_wakeup_.try_send());
  }
}

task<result<void>> tls_connection::await_handshake_message(const context& ctx) {
  if (!has_writer_wakeup_.load()) {
    writer_wakeup_ = chan<void>(1);
    has_writer_wakeup_.store(true);
    co_return {};  // The reader may have completed the message before it could see the flag.
  }
  if (error cause = check_usable(ctx, direction::write)) {
    co_return cause;
  }
  if (read_turn_.try_acquire()) {
    const std::scoped_lock turn(std::adopt_lock, read_turn_);
    co_return co_await receive_handshake_message(ctx);
  }
  co_await async::select(on_recv(writer_wakeup_, [] {}), on_recv(ctx.done(), [] {}),
                         on_deadline(get_deadline(direction::write), [] {}));
  co_return {};
}

task<result<void>> tls_connection::receive_handshake_message(const context& ctx) {
  const auto set_writer_reading = [this](bool is_reading) {
    const std::scoped_lock lock(deadline_lock_);
    is_writer_reading_ = is_reading;
    static_cast<void>(apply_deadlines());  // If the transport is closed, the read reports that.
  };
  set_writer_reading(true);
  const defer restore_deadline{[&] { set_writer_reading(false); }};
  for (;;) {
    std::unique_lock lock(engine_lock_);
    const result<bool> complete = run_engine(direction::read, [this] { return SSL_do_handshake(engine_.get()); });
    lock.unlock();
    result<void> status = complete.error();
    if (status && !*complete) {
      status = co_await receive_records(ctx);
    }
    if (!status || *complete) {
      co_return map_eof_to_truncation(status.error());
    }
  }
}

task<> tls_connection::send_with_timeout() {
  const context ctx = context().with_timeout(alert_timeout);
  static_cast<void>(co_await send_records(ctx));
}

task<> tls_connection::send_alerts() {
  if (const std::unique_lock turn(write_turn_, std::try_to_lock); turn && !write_failure_) {
    co_await send_with_timeout();
  }
}

bool tls_connection::announce_end() {
  if (write_failure_) {
    return false;
  }
  write_failure_ = {std::errc::broken_pipe, "tls: write after close_write"};
  const std::scoped_lock hold(engine_lock_);
  const openssl_call hidden;
  if (!failure_ && SSL_shutdown(engine_.get()) < 0) {
    ERR_clear_error();
  }
  return true;
}

platform::owned_descriptor tls_connection::prepare_close() {
  if (!established_.load() || resets_.load()) {
    return {};
  }
  // A write that is under way is being interrupted, so its data is not whole, and the peer must not hear that it is.
  const std::unique_lock turn(write_turn_, std::try_to_lock);
  if (!turn) {
    return {};
  }
  // A server sends its session tickets before its data, so only a client that has received none can have any unread.
  const bool may_have_unread_ticket =
      has_sent_data_ && !has_received_data_.load(std::memory_order_relaxed) && SSL_is_server(engine_.get()) == 0;
  platform::owned_descriptor socket;
  if (const std::unique_lock reading(read_turn_, std::try_to_lock); reading && may_have_unread_ticket) {
    socket = duplicate_if_unacknowledged(transport_.native_handle());
  }
  if (announce_end()) {
    transport_.set_write_deadline({});
    send_with_timeout().get();
  }
  return socket;
}

result<void> tls_connection::close() {
  platform::owned_descriptor socket = closed_.exchange(true) ? platform::owned_descriptor() : prepare_close();
  result<void> status = transport_.close();
  linger_until_acknowledged(std::move(socket));
  return status;
}

result<void> tls_connection::shut_down(direction way) {
  if (way == direction::read) {
    return transport_.close_read();
  }
  const context background;
  if (result<void> taken = take_turn(background, way).get(); !taken) {
    return taken;
  }
  const std::scoped_lock turn(std::adopt_lock, write_turn_);
  const result<void> sent = announce_end() ? send_records(background).get() : write_failure_;
  return sent ? transport_.close_write().error() : sent.error();
}

result<void> tls_connection::apply_deadlines() {
  connection& transport = *handle_access::core(transport_);
  const result<void> status = transport.set_deadline(direction::write, get_deadline(direction::write));
  const time_point read_deadline = get_deadline(is_writer_reading_ ? direction::write : direction::read);
  return status ? transport.set_deadline(direction::read, read_deadline) : status;
}

result<void> tls_connection::set_deadline(direction way, time_point deadline) {
  deadlines_[static_cast<std::size_t>(way)].store(deadline);
  if (!has_writer_wakeup_.load()) [[likely]] {
    return handle_access::core(transport_)->set_deadline(way, deadline);
  }
  retain();  // A goroutine that this wakes may own the handle that it was called on.
  const ref<tls_connection> self(this);
  const std::scoped_lock lock(deadline_lock_);
  wake_writer();
  return apply_deadlines();
}

result<void> tls_connection::set_linger(std::chrono::seconds time) {
  resets_.store(time.count() == 0);
  return transport_.set_linger(time);
}

}  // namespace weft::detail
