#include "http/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <format>
#include <mutex>
#include <new>

#include "http/text.hpp"
#include "weft/sync/mutex.hpp"

namespace weft::detail {
namespace {

constexpr int gzip_window_bits = MAX_WBITS + 16;  // The 16 selects the gzip wrapper.
constexpr std::size_t gzip_buffer_size = std::size_t{16} << 10U;
constexpr std::size_t max_zlib_size = std::size_t{1} << 30U;  // zlib's sizes have 32 bits.

/// Decodes any number of concatenated members.
class gzip_decoder final : public stream {
 public:
  gzip_decoder(io::reader source, std::uint64_t max_size) : source_(std::move(source)), max_size_(max_size) {
    if (inflateInit2(&stream_, gzip_window_bits) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~gzip_decoder() override { inflateEnd(&stream_); }

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    const std::scoped_lock lock(mutex_);
    while (!failure_ && !buffer.empty()) {
      if (const error cancelled = ctx.error()) {
        return cancelled;
      }
      if (const std::size_t count = decode(buffer); count != 0) {
        return count;
      }
      if (const result<void> filled = failure_ || stream_.avail_in != 0 ? result<void>() : fill_input(ctx); !filled) {
        return filled.error();
      }
    }
    return failure_ ? result<std::size_t>(failure_) : 0U;
  }

 private:
  result<void> fill_input(const context& ctx) {
    const result<std::size_t> count = source_.read(ctx, input_);
    if (count.error() == errc::eof && stream_.total_in != 0) {
      return failure_ = error(errc::unexpected_eof, "gzip: the data is truncated");
    }
    stream_.next_in = input_.data();
    stream_.avail_in = static_cast<uInt>(count.value_or(0U));
    return count.error();
  }

  /// Returns the number of bytes decoded from the buffered input, and may set `failure_` for the next read.
  std::size_t decode(io::bytes buffer) {
    const auto capacity = static_cast<uInt>(std::min(buffer.size(), max_zlib_size));
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = capacity;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_STREAM_END) {
      inflateReset(&stream_);  // It zeroes `total_in`, so the input may end here.
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      failure_ = error(std::errc::bad_message, std::string("gzip: ") + (stream_.msg ? stream_.msg : zError(status)));
    }
    std::size_t count = capacity - stream_.avail_out;
    if (max_size_ != 0 && count > max_size_ - decoded_size_) {
      count = max_size_ - decoded_size_;
      failure_ =
          error(errc::too_long, std::format("gzip: the body is longer than max_decoded_size ({} bytes)", max_size_));
    }
    decoded_size_ += count;
    return count;
  }

  const io::reader source_;
  const std::uint64_t max_size_;
  mutex mutex_;
  z_stream stream_{};
  std::uint64_t decoded_size_ = 0;
  error failure_;
  std::array<Bytef, gzip_buffer_size> input_;
};

}  // namespace

void decode_gzip_body(http::headers& header, io::reader& body, std::uint64_t max_size) {
  const std::string& encoding = header.get("Content-Encoding");
  if ((same_word(encoding, "gzip") || same_word(encoding, "x-gzip")) && header.values("Content-Encoding").size() == 1) {
    header.erase("Content-Encoding");
    header.erase("Content-Length");
    body = handle_access::adopt<io::reader>(new gzip_decoder(body, max_size));
  }
}

gzip_encoder::gzip_encoder(int level) : stream_(std::make_unique<z_stream>()) {
  constexpr int default_memory_level = 8;
  if (deflateInit2(stream_.get(), level, Z_DEFLATED, gzip_window_bits, default_memory_level, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
}

gzip_encoder::~gzip_encoder() { deflateEnd(stream_.get()); }

result<void> gzip_encoder::encode(const context& ctx, std::string_view data, gzip_flush flush,
                                  http::response_writer& out) {
  constexpr std::array flush_modes{Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH};
  std::array<Bytef, gzip_buffer_size> output;
  do {
    const std::size_t input_size = std::min(data.size(), max_zlib_size);
    stream_->next_in = reinterpret_cast<const Bytef*>(data.data());
    stream_->avail_in = static_cast<uInt>(input_size);
    stream_->next_out = output.data();
    stream_->avail_out = gzip_buffer_size;
    deflate(stream_.get(), input_size == data.size() ? flush_modes[std::to_underlying(flush)] : Z_NO_FLUSH);
    data.remove_prefix(input_size - stream_->avail_in);
    // An empty write still reports a client that has disconnected.
    if (const auto written = out.write(ctx, {output.data(), output.size() - stream_->avail_out}); !written) {
      return written.error().with_transferred(0);
    }
  } while (!data.empty() || stream_->avail_out == 0);
  if (flush == gzip_flush::finish) {
    deflateReset(stream_.get());
  }
  return {};
}

}  // namespace weft::detail
