#include "weft/http/compress.hpp"

#include <format>

#include "http/field_list.hpp"
#include "http/gzip.hpp"
#include "http/parameters.hpp"
#include "http/response_filter.hpp"
#include "weft/sync/pool.hpp"

namespace weft {
namespace detail {
namespace {

/// An encoder has 256 KiB of state, which is slow to allocate.
using encoder_pool = pool<std::unique_ptr<gzip_encoder>>;

bool accepts_gzip(const http::headers& header) {
  bool accepts_any = false;
  for (const std::string_view member : split_field_list(header, "Accept-Encoding")) {
    const parameterized_value coding = parse_parameterized_value(member);
    const std::string& quality = coding.parameters.get("q");
    const bool is_accepted = quality.empty() || quality.find_first_not_of("0.") != std::string::npos;
    if (coding.value == "gzip" || coding.value == "x-gzip") {
      return is_accepted;
    }
    accepts_any = coding.value == "*" ? is_accepted : accepts_any;
  }
  return accepts_any;
}

bool is_compressed_media_type(std::string_view type) {
  constexpr std::array prefixes{"image/",
                                "audio/",
                                "video/",
                                "font/woff",
                                "application/zip",
                                "application/gzip",
                                "application/zstd",
                                "application/x-gzip",
                                "application/x-xz",
                                "application/x-7z",
                                "application/x-bzip"};
  return !type.ends_with("+xml") &&
         std::ranges::any_of(prefixes, [type](std::string_view prefix) { return type.starts_with(prefix); });
}

bool is_compressible(const http::response_writer& out) {
  return out.status != 204 && out.status != 206 && out.status != 304 && !out.header.contains("Content-Encoding") &&
         !out.header.contains("Content-Range") && !field_contains_token(out.header, "Cache-Control", "no-transform") &&
         !is_compressed_media_type(parse_parameterized_value(out.header.get("Content-Type")).value);
}

class gzip_filter final : public response_filter {
 public:
  gzip_filter(http::response_writer& out, bool is_accepted, std::size_t min_size, encoder_pool& encoders) noexcept
      : response_filter(out), is_accepted_(is_accepted), min_size_(min_size), encoders_(encoders) {}

  result<std::size_t> write(const context& ctx, io::const_bytes data) override {
    commit_header();
    return call_unfiltered([&]() -> result<std::size_t> {
      if (state_ == state::passing) {
        return out_.write(ctx, data);
      }
      if (declared_size_ && data.size() > *declared_size_ - written_size_) {
        return error(errc::too_long, "http: the body is longer than its Content-Length");
      }
      written_size_ += data.size();
      if (state_ == state::buffering && written_size_ < min_size_) {
        buffer_ += data.text();
      } else if (const result<void> encoded = encode(ctx, data.text(), gzip_flush::none); !encoded) {
        return encoded.error();
      }
      return data.size();
    });
  }

  result<void> flush(const context& ctx) override {
    commit_header();
    return call_unfiltered([&] {
      const result<void> encoded = state_ == state::passing ? result<void>() : encode(ctx, {}, gzip_flush::sync);
      return encoded ? out_.flush(ctx) : encoded;
    });
  }

  /// After the handler has returned. An exception makes the server abort the response.
  void finish(const context& ctx) {
    if (state_ == state::initial) {
      add_vary_field();
    } else if (state_ == state::buffering) {
      restore_header();
      static_cast<void>(call_unfiltered([&] { return out_.write(buffer_); }));
    } else if (state_ == state::encoding) {
      if (!failure_ && written_size_ < declared_size_.value_or(0)) {
        panic(ctx.error() ? ctx.error() : error("http: the body is shorter than its Content-Length"));
      }
      call_unfiltered([&] { return encode({}, {}, gzip_flush::finish); }).value();
      encoders_.put(std::move(encoder_));
    }
  }

 private:
  enum class state : std::uint8_t { initial, passing, buffering, encoding };

  void add_vary_field() {
    if (!field_contains_token(out_.header, "Vary", "Accept-Encoding")) {
      out_.header.add("Vary", "Accept-Encoding");
    }
  }

  /// The first write fixes the status and the header, as it does without a filter.
  void commit_header() {
    if (state_ != state::initial) {
      return;
    }
    add_vary_field();
    state_ = is_accepted_ && is_compressible(out_) ? state::buffering : state::passing;
    if (state_ == state::buffering) {
      status_ = out_.status;
      header_ = out_.header;
      declared_size_ = parse_count(without_blanks(header_.get("Content-Length")));
    }
  }

  void restore_header() {
    out_.status = status_;
    out_.header = std::move(header_);
  }

  void start_encoding() {
    restore_header();
    out_.header.erase("Content-Length");
    out_.header.erase("Accept-Ranges");
    out_.header.set("Content-Encoding", "gzip");
    if (const std::string& tag = out_.header.get("ETag"); tag.starts_with('"')) {
      out_.header.set("ETag", "W/" + tag);
    }
    encoder_ = encoders_.get();
    state_ = state::encoding;
  }

  /// A failure is permanent, because the encoder's output is lost.
  result<void> encode(const context& ctx, std::string_view data, gzip_flush mode) {
    if (state_ == state::buffering) {
      start_encoding();
      failure_ = encoder_->encode(ctx, buffer_, gzip_flush::none, out_).error();
    }
    if (!failure_) {
      failure_ = encoder_->encode(ctx, data, mode, out_).error();
    }
    return failure_;
  }

  const bool is_accepted_;
  const std::size_t min_size_;
  encoder_pool& encoders_;

  state state_ = state::initial;
  int status_ = 0;
  http::headers header_;
  std::optional<std::uint64_t> declared_size_;
  std::uint64_t written_size_ = 0;
  std::string buffer_;
  std::unique_ptr<gzip_encoder> encoder_;
  error failure_;
};

}  // namespace
}  // namespace detail

namespace http {

handler compress(handler next, compress_options options) {
  if (options.level < 1 || options.level > 9) {
    panic(std::format("http: compress_options::level is {}, expected 1 to 9", options.level));
  }
  const auto encoders = std::make_shared<detail::encoder_pool>(
      [level = options.level] { return std::make_unique<detail::gzip_encoder>(level); });
  return [next = std::move(next), options, encoders](const context& ctx, request& in, response_writer& out) {
    // A handler that may hijack the connection needs its writes to be unbuffered.
    const bool is_accepted = detail::accepts_gzip(in.header) && !in.header.contains("Upgrade");
    detail::gzip_filter filter(out, is_accepted, options.min_size, *encoders);
    next(ctx, in, out);
    filter.finish(ctx);
  };
}

handler decompress(handler next, std::uint64_t max_decoded_size) {
  return [next = std::move(next), max_decoded_size](const context& ctx, request& in, response_writer& out) {
    detail::decode_gzip_body(in.header, in.body, max_decoded_size);
    if (const std::string& encoding = in.header.get("Content-Encoding");
        !encoding.empty() && !detail::same_word(encoding, "identity")) {
      out.header.set("Accept-Encoding", "gzip");
      send_error(out, 415, "Content-Encoding is \"" + encoding + "\", expected gzip");
      return;
    }
    next(ctx, in, out);
  };
}

}  // namespace http
}  // namespace weft
