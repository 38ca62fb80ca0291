#include "http/response_body.hpp"

#include <mutex>

#include "weft/sync/mutex.hpp"

namespace weft::detail {
namespace {

class response_body final : public stream {
 public:
  response_body(context ctx, std::unique_ptr<response_source> source)
      : request_context_(std::move(ctx)), source_(std::move(source)) {}

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    const std::scoped_lock lock(read_lock_);
    if (source_ == nullptr) {
      return end_;
    }
    result<std::size_t> count = read_with_both_contexts(ctx, buffer);
    if (source_->has_ended() || count.error() == errc::eof) {
      source_.reset();
    } else if (!count && (request_context_.error() || count.error() != ctx.error())) {
      end_ = request_context_.error() ? request_context_.error() : count.error();
      source_.reset();
      return end_;
    }
    return count;
  }

 private:
  result<std::size_t> read_with_both_contexts(const context& ctx, io::bytes buffer) {
    if (request_context_.error() || ctx.error()) {
      return request_context_.error() ? request_context_.error() : ctx.error();
    }
    if (!ctx.done() || !request_context_.done() || ctx.done() == request_context_.done()) {
      return source_->read(request_context_.done() ? request_context_ : ctx, buffer);
    }
    const cancel_context either = ctx.with_cancel();
    const context_callback link = request_context_.after_func([either] { either.cancel(); });
    const defer unlink{[&] { link.stop(); }};
    return source_->read(either, buffer);
  }

  const context request_context_;
  mutex read_lock_;  ///< Guards the rest.
  std::unique_ptr<response_source> source_;
  error end_ = errc::eof;
};

}  // namespace

io::reader make_response_body(context ctx, std::unique_ptr<response_source> source) {
  return handle_access::adopt<io::reader>(new response_body(std::move(ctx), std::move(source)));
}

error make_response_timeout_error() { return {std::errc::timed_out, "no response within response_timeout"}; }

error make_stall_error() { return {std::errc::timed_out, "no data of the response body within response_timeout"}; }

std::shared_ptr<const http::headers> get_empty_trailer() noexcept {
  static const auto& empty = *new http::headers;  // Goroutines may outlive static objects.
  return {std::shared_ptr<void>(), &empty};
}

}  // namespace weft::detail
