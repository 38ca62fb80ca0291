#include "weft/io/detail/stream.hpp"

#include <algorithm>
#include <string>

#include "weft/io/reader.hpp"
#include "weft/io/writer.hpp"

namespace weft {
namespace detail {
namespace {

constexpr std::errc unsupported = std::errc::operation_not_supported;

class text_source final : public stream {
 public:
  explicit text_source(std::string text) noexcept : text_(std::move(text)) {}

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    if (error cancelled = ctx.error()) {
      return cancelled;
    }
    const std::size_t count = unread_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    unread_.remove_prefix(count);
    return checked_count(count, buffer.size(), errc::eof);
  }

  [[nodiscard]] std::optional<std::string_view> contents() const noexcept override { return unread_; }

 private:
  const std::string text_;
  std::string_view unread_ = text_;
};

struct null_sink {
  void write(std::string_view /*data*/) const noexcept {}
};

}  // namespace

result<void> resource::close() { return unsupported; }
result<void> resource::set_deadline(direction /*way*/, time_point /*deadline*/) { return unsupported; }
result<void> resource::await_readiness(const context& /*ctx*/, direction /*way*/) { return unsupported; }
bool resource::poll_readiness(readiness_request& request, wait_stage /*stage*/) {
  request.failure = await_readiness(request.ctx, request.way).error();
  return true;
}
result<std::size_t> stream::read(const context& /*ctx*/, io::bytes /*buffer*/) { return unsupported; }
result<std::size_t> stream::write(const context& /*ctx*/, std::span<const io::const_bytes> /*pieces*/) {
  return unsupported;
}

bool stream::poll_read(read_request& request, wait_stage /*stage*/) {
  const result<std::size_t> count = read(request.ctx, request.buffer);
  request.count = count.value_or(0U);
  request.failure = count.error();
  return true;
}

bool stream::poll_write(write_request& request, wait_stage /*stage*/) {
  const result<std::size_t> count = write(request.ctx, request.pieces);
  request.count = count.value_or(0U);
  request.failure = count.error();
  return true;
}

result<std::size_t> stream::copy_from_file(const context& /*ctx*/, const io::reader& /*file*/,
                                           std::size_t /*max_count*/) {
  return 0U;
}

result<std::size_t> checked_count(result<std::size_t> count, std::size_t given, const error& if_none) {
  if (count && *count > given) {
    return error(std::errc::io_error, "a reader or writer returned an impossible count");
  }
  if (count && *count == 0 && given != 0) {
    return if_none;
  }
  return count;
}

result<std::size_t> piecewise_sink::write(const context& ctx, std::span<const io::const_bytes> pieces) {
  std::size_t total = 0;
  for (std::span<const std::byte> rest : pieces) {
    while (!rest.empty()) {
      const result<std::size_t> written = checked_count(write_some(ctx, rest), rest.size(), std::errc::io_error);
      if (!written) {
        return written.error().with_transferred(total + std::min(written.error().transferred(), rest.size()));
      }
      total += *written;
      rest = rest.subspan(*written);
    }
  }
  return total;
}

}  // namespace detail

io::reader::reader(std::string text) { core_ = detail::ref<detail::stream>(new detail::text_source(std::move(text))); }

io::writer io::discard() { return detail::null_sink(); }

}  // namespace weft
