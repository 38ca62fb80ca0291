#include "http/upload.hpp"

#include <array>
#include <vector>

namespace weft::detail {

std::optional<std::string_view> contents_of(const io::reader& body) noexcept {
  return body ? handle_access::core(body)->contents() : std::string_view();
}

upload::upload(const context& ctx, upload_sink& sink, io::reader body, std::optional<std::uint64_t> length)
    : ctx_(ctx.with_cancel()), sink_(sink), body_(std::move(body)), length_(length) {
  sender_.go([this] {
    result<void> sent;
    if (const std::optional<panic_info> thrown = recover([&] { sent = send_all(); })) {
      sent = give_up(error(thrown->exception()));
    } else if (!sent && sent.error() == std::errc::timed_out && !has_fault_.load()) {
      give_up(sent.error());
    }
    complete_ = sent.has_value();
    ended_at_.store(now());
  });
}

bool upload::stop() {
  ctx_.cancel();
  sender_.wait();
  return complete_;
}

error upload::give_up(error cause) {
  if (!ctx_.error()) {
    fault_ = cause;
    has_fault_.store(true);
    sink_.abort_request(cause);
  }
  return cause;
}

result<void> upload::send_all() {
  const std::optional<std::string_view> contents = contents_of(body_);
  const result<void> sent = sink_.send_data(ctx_, contents.value_or(""), contents.has_value());
  return sent && !contents ? stream_body() : sent;
}

result<void> upload::stream_body() {
  constexpr std::size_t largest_buffer = std::size_t{256} << 10U;
  std::vector<char> buffer(largest_buffer / 16);
  for (std::uint64_t total = 0;;) {
    result<std::size_t> got = body_.read(ctx_, buffer);
    if (!got && got.error() != errc::eof) {
      return give_up({got.error().code(), "reading the body to send: " + got.error().message()});
    }
    const std::size_t count = got.value_or(0U);
    total += count;
    // The last bytes wait until the source has ended, or the server would act on a body that was cut to fit.
    std::array<char, 1> extra{};
    if (length_ && (got ? total > *length_ || (total == *length_ && body_.read(ctx_, extra)) : total < *length_)) {
      return give_up({std::errc::invalid_argument, "the body does not have the size of its Content-Length"});
    }
    const bool is_last = !got || total == length_;
    if (result<void> sent = sink_.send_data(ctx_, {buffer.data(), count}, is_last); !sent || is_last) {
      return sent;
    }
    if (count == buffer.size() && count < largest_buffer) {
      buffer = std::vector<char>(count * 4);
    }
  }
}

}  // namespace weft::detail
