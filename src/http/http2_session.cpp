#include "http/http2_session.hpp"

#include <algorithm>
#include <new>

#include "http/read_timer.hpp"
#include "http/text.hpp"
#include "weft/async/io.hpp"
#include "weft/chan/select.hpp"
#include "weft/sched/go.hpp"
#include "weft/sync/pool.hpp"

namespace weft::detail {
namespace {

/// The peer may reset this many streams at once, and this many each second. Then it gets a GOAWAY.
constexpr std::uint64_t max_reset_burst = 1000;
constexpr std::uint64_t max_reset_rate = 100;

using input_buffer = std::array<char, std::size_t{64} << 10U>;

pool<std::unique_ptr<input_buffer>>& get_input_buffers() {
  // Never destroyed: goroutines may outlive static objects.
  static auto& buffers =
      *new pool<std::unique_ptr<input_buffer>>([] { return std::make_unique_for_overwrite<input_buffer>(); });
  return buffers;
}

/// For calls of nghttp2 that only a lack of memory can fail.
void check_allocation(int status) {
  if (status == NGHTTP2_ERR_NOMEM) {
    throw std::bad_alloc();
  }
}

error make_connection_error(std::string_view cause) {
  return {std::errc::connection_aborted, "HTTP/2: " + std::string(cause)};
}

}  // namespace

void add_http2_field(http::headers& fields, std::string_view name, std::string_view value) {
  constexpr std::array<std::string_view, 5> connection_fields{"connection", "keep-alive", "proxy-connection",
                                                              "transfer-encoding", "upgrade"};
  std::string lower_name(name);
  std::ranges::transform(lower_name, lower_name.begin(), ascii_lower);
  value = without_blanks(value);
  if (!is_token(name) || std::ranges::contains(connection_fields, lower_name) ||
      (lower_name == "te" && value != "trailers")) {
    return;
  }
  if (std::ranges::none_of(value, [](char character) { return is_control(character); })) [[likely]] {
    fields.add(lower_name, value);
  } else {
    std::string printable(value);
    std::ranges::replace_if(printable, is_control, ' ');
    fields.add(lower_name, without_blanks(printable));
  }
}

http2_session::http2_session(net::conn transport, const settings& values)
    : transport_(std::move(transport)),
      settings_(values),
      engine_(nullptr, nghttp2_session_del),
      idle_since_(now()),
      header_deadline_(deadline_in(values.header_timeout)) {
  nghttp2_option* options = nullptr;
  check_allocation(nghttp2_option_new(&options));
  const defer delete_options{[&] { nghttp2_option_del(options); }};
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, values.side == role::client ? 1 : 0);
  nghttp2_option_set_max_send_header_block_length(options, SIZE_MAX);
  nghttp2_option_set_stream_reset_rate_limit(options, max_reset_burst, max_reset_rate);
  nghttp2_option_set_max_continuations(options,
                                       values.max_header_size != 0 ? 8 + (values.max_header_size / 4096) : SIZE_MAX);
  nghttp2_session* engine = nullptr;
  const auto create = values.side == role::server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  check_allocation(create(&engine, callbacks::get_table(), this, options));
  engine_.reset(engine);

  std::vector<nghttp2_settings_entry> entries{
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, static_cast<std::uint32_t>(values.stream_window)}};
  if (values.side == role::client) {
    entries.push_back({NGHTTP2_SETTINGS_ENABLE_PUSH, 0});
  }
  if (values.max_concurrent_streams != 0) {
    entries.push_back({NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, values.max_concurrent_streams});
  }
  if (values.max_header_size != 0 && values.max_header_size <= UINT32_MAX) {
    entries.push_back({NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<std::uint32_t>(values.max_header_size)});
  }
  check_allocation(nghttp2_submit_settings(engine, NGHTTP2_FLAG_NONE, entries.data(), entries.size()));
  check_allocation(nghttp2_session_set_local_window_size(engine, NGHTTP2_FLAG_NONE, 0, values.connection_window));
}

http2_session::~http2_session() = default;

task<> http2_session::run(context draining, std::string input) {
  receive(std::exchange(input, {}));
  do {
    // A failure recurs in the read, which handles it.
    static_cast<void>(co_await wait_for_input_event(draining, transport_));
  } while (read_input(draining));
}

bool http2_session::read_input(context& draining) {
  std::unique_ptr<input_buffer> buffer = get_input_buffers().get();
  const result<std::size_t> count = transport_.read(draining, *buffer);
  if (count) {
    receive({buffer->data(), *count});
  }
  get_input_buffers().put(std::move(buffer));
  if (count) {
    return true;
  }
  if (count.error() == errc::canceled && draining.error()) {
    draining = {};
    go_away();
    return true;
  }
  if (count.error() == std::errc::timed_out && handle_timeout()) {
    return true;
  }
  close(count.error() == errc::eof ? make_connection_error("the peer closed the connection") : count.error());
  return false;
}

void http2_session::receive(std::string_view input) {
  guard lock(lock_);
  if (!input.empty() && !is_finished_) {
    ++read_count_;
    const auto status =
        nghttp2_session_mem_recv(engine_.get(), reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    if (status < 0) {
      lock.unlock();
      close(make_connection_error(nghttp2_strerror(static_cast<int>(status))));
      return;
    }
    return_connection_credit();
  }
  pump();
  transport_.set_read_deadline(get_read_deadline());
}

time_point http2_session::get_read_deadline() const {
  if (close_deadline_ != never) {
    return close_deadline_;
  }
  // While there are streams, the reader wakes once in each `idle_timeout` to compute it again.
  const interval timeout = settings_.idle_timeout;
  const time_point idle_deadline = timeout.positive() ? timeout.after(has_streams() ? now() : idle_since_) : never;
  return std::min(header_deadline_, idle_deadline);
}

bool http2_session::handle_timeout() {
  const guard lock(lock_);
  if (is_writer_running_) {
    idle_since_ = now();
  }
  if (get_read_deadline() <= now()) {
    if (close_deadline_ != never) {
      return false;
    }
    terminate();
  }
  return transport_.set_read_deadline(get_read_deadline()).has_value();
}

void http2_session::schedule_close() {
  close_deadline_ = now() + linger_timeout;
  transport_.set_read_deadline(close_deadline_);
}

void http2_session::go_away() {
  const guard lock(lock_);
  if (!is_finished_ && !std::exchange(has_sent_go_away_, true)) {
    check_allocation(nghttp2_submit_goaway(engine_.get(), NGHTTP2_FLAG_NONE,
                                           nghttp2_session_get_last_proc_stream_id(engine_.get()), NGHTTP2_NO_ERROR,
                                           nullptr, 0));
    pump();
  }
}

void http2_session::terminate() {
  if (!is_finished_) {
    check_allocation(nghttp2_session_terminate_session(engine_.get(), NGHTTP2_NO_ERROR));
    pump();
  }
  if (close_deadline_ == never) {
    schedule_close();
  }
}

void http2_session::close(const error& cause) {
  {
    const guard lock(lock_);
    fail_streams(cause);
  }
  transport_.close();
}

void http2_session::fail_streams(const error& cause) {
  is_finished_ = true;
  for (const auto& [id, stream] : streams_) {
    fail_stream(*stream, protocol_failure_ ? protocol_failure_ : cause);
  }
}

void http2_session::pump() {
  if (is_finished_) {
    return;
  }
  ssize_t size = 1;
  while (size > 0 && output_.size() < max_http2_output_size) {
    const std::uint8_t* frames = nullptr;
    size = nghttp2_session_mem_send(engine_.get(), &frames);
    if (size > 0) {
      output_ += as_text(frames, static_cast<std::size_t>(size));
    }
  }
  if (size < 0) {
    fail_streams(make_connection_error(nghttp2_strerror(static_cast<int>(size))));
  } else if (size == 0 && nghttp2_session_want_read(engine_.get()) == 0 &&
             nghttp2_session_want_write(engine_.get()) == 0) {
    fail_streams(make_connection_error("the connection has been shut down"));
  }
  if ((!output_.empty() || is_finished_) && !is_writer_running_) {
    go([self = shared_from_this(), has_other_streams = streams_.size() > 1] {
      if (has_other_streams) {
        yield();  // Their goroutines may be runnable, and then add frames to the same write.
      }
      self->write_output();
    });
    is_writer_running_ = true;
  }
}

void http2_session::write_output() {
  std::string batch;
  guard lock(lock_);
  for (pump(); !output_.empty(); pump()) {
    batch.swap(output_);
    lock.unlock();
    transport_.set_write_deadline(deadline_in(settings_.write_timeout));
    if (const result<std::size_t> sent = transport_.write(batch); !sent) {
      close(sent.error().with_transferred(0));
      return;
    }
    batch.clear();
    lock.lock();
  }
  is_writer_running_ = false;
  std::string().swap(output_);
  if (is_finished_) {
    schedule_close();
    lock.unlock();
    transport_.close_write();
  }
}

void http2_session::return_connection_credit() {
  if (withheld_credit_ != 0 && buffered_size_ <= settings_.max_buffered_size) {
    check_allocation(nghttp2_session_consume_connection(engine_.get(), std::exchange(withheld_credit_, 0)));
  }
}

bool http2_session::can_open_stream(std::size_t reserved_count) const {
  return !is_finished_ && close_deadline_ == never && nghttp2_session_check_request_allowed(engine_.get()) != 0 &&
         streams_.size() + reserved_count <
             nghttp2_session_get_remote_settings(engine_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

void http2_session::submit_response(http2_stream& stream, const http::headers& head, bool is_final, bool has_data) {
  const std::vector<nghttp2_nv> pairs = to_name_values(head);
  const nghttp2_data_provider provider = callbacks::get_data_provider();
  stream.is_head_submitted = is_final;
  check_allocation(is_final ? nghttp2_submit_response(engine_.get(), stream.id, pairs.data(), pairs.size(),
                                                      has_data ? &provider : nullptr)
                            : nghttp2_submit_headers(engine_.get(), NGHTTP2_FLAG_NONE, stream.id, nullptr, pairs.data(),
                                                     pairs.size(), nullptr));
}

result<void> http2_session::submit_request(const std::shared_ptr<http2_stream>& stream, const http::headers& head,
                                           bool has_data) {
  const std::vector<nghttp2_nv> pairs = to_name_values(head);
  const nghttp2_data_provider provider = callbacks::get_data_provider();
  const std::int32_t id = is_finished_ ? NGHTTP2_ERR_SESSION_CLOSING
                                       : nghttp2_submit_request(engine_.get(), nullptr, pairs.data(), pairs.size(),
                                                                has_data ? &provider : nullptr, nullptr);
  if (id < 0) {
    return protocol_failure_ ? protocol_failure_ : make_connection_error(nghttp2_strerror(id));
  }
  stream->id = id;
  stream->is_head_submitted = true;
  stream->last_send_time = now();
  streams_.emplace(id, stream);
  return {};
}

void http2_session::set_unsent(http2_stream& stream, std::array<std::string_view, 2> data,
                               const http::headers* trailer) {
  stream.unsent = data;
  if (trailer != nullptr) {
    stream.has_last_data = true;
    for (const auto& [name, value] : *trailer) {
      add_http2_field(stream.output_trailer, name, value);
    }
  }
}

error http2_session::wait(guard& lock, std::optional<chan<void>>& signal, const context& ctx, time_point deadline) {
  const chan<void>& channel = signal ? *signal : signal.emplace(1);
  lock.unlock();
  error interruption =
      select(on_recv(channel, [] { return error(); }), on_recv(ctx.done(), [&] { return ctx.error(); }),
             on_deadline(deadline, [] { return error(std::errc::timed_out, "i/o timeout"); }));
  lock.lock();
  return interruption;
}

result<std::size_t> http2_session::read(const context& ctx, http2_stream& stream, io::bytes buffer, time_point deadline,
                                        http::headers& trailer) {
  guard lock(lock_);
  for (error interruption = ctx.error(); stream.input_offset == stream.input.size();) {
    if (stream.is_input_complete) {
      if (!stream.trailer.empty()) {
        trailer = std::exchange(stream.trailer, {});
      }
      return errc::eof;
    }
    if (stream.failure || stream.is_input_interrupted || interruption) {
      return stream.failure ? stream.failure : interruption ? interruption : errc::closed;
    }
    interruption = wait(lock, stream.input_signal, ctx, deadline);
  }
  const std::size_t count =
      stream.input.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(), stream.input_offset);
  stream.input_offset += count;
  buffered_size_ -= count;
  if (!is_finished_) {
    if (!stream.is_input_complete) {
      check_allocation(nghttp2_session_consume_stream(engine_.get(), stream.id, count));
    }
    return_connection_credit();
    pump();
  }
  return count;
}

void http2_session::interrupt_input(http2_stream& stream) {
  const guard lock(lock_);
  stream.is_input_interrupted = true;
  notify(stream.input_signal);
}

result<void> http2_session::write(const context& ctx, http2_stream& stream, const message_part& part) {
  guard lock(lock_);
  if (stream.failure) {
    return stream.failure;
  }
  const auto has_unsent = [&] { return !stream.unsent[0].empty() || !stream.unsent[1].empty(); };
  set_unsent(stream, part.data, part.trailer);
  const defer forget_data{[&] { stream.unsent = {}; }};
  if (part.head != nullptr) {
    submit_response(stream, *part.head, true, !stream.has_last_data || has_unsent() || !stream.output_trailer.empty());
  } else {
    nghttp2_session_resume_data(engine_.get(), stream.id);  // It fails if the data is not deferred, which is harmless.
  }
  pump();
  const auto is_done = [&] { return stream.has_last_data ? stream.is_output_complete : !has_unsent(); };
  if (is_done()) [[likely]] {
    return {};
  }
  const interval timeout = settings_.write_timeout;
  const auto get_deadline = [&] { return timeout.positive() ? timeout.after(stream.last_send_time) : never; };
  for (stream.last_send_time = now(); !is_done() && !stream.failure;) {
    const error interruption = wait(lock, stream.output_signal, ctx, get_deadline());
    if (interruption && !is_done() && (ctx.error() || get_deadline() <= now())) {
      reset(stream, NGHTTP2_CANCEL, interruption);
      pump();
    }
  }
  return is_done() ? error() : stream.failure;
}

void http2_session::reset(http2_stream& stream, std::uint32_t code, const error& cause) {
  if (!stream.is_closed && !is_finished_ && !stream.failure) {
    check_allocation(nghttp2_submit_rst_stream(engine_.get(), NGHTTP2_FLAG_NONE, stream.id, code));
  }
  fail_stream(stream, cause);
}

void http2_session::abort(http2_stream& stream, const error& cause) {
  const guard lock(lock_);
  reset(stream, settings_.side == role::server ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL, cause);
  pump();
}

void http2_session::remove_stream(http2_stream& stream) {
  buffered_size_ -= stream.input.size() - stream.input_offset;
  const std::int32_t id = stream.id;
  streams_.erase(id);
  if (!has_streams()) {
    idle_since_ = now();
  }
}

void http2_session::release(http2_stream& stream) {
  const guard lock(lock_);
  stream.on_failure.reset();
  if (!stream.is_closed) {
    // After a complete response, NO_ERROR only tells the client to stop sending the request.
    const std::uint32_t server_code = stream.is_output_complete ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR;
    reset(stream, settings_.side == role::server ? server_code : std::uint32_t{NGHTTP2_CANCEL}, errc::closed);
  }
  remove_stream(stream);
  if (!is_finished_) {
    return_connection_credit();
    pump();
  }
  on_stream_released();
}

}  // namespace weft::detail
