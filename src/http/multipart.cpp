// RFC 2046, section 5.1. As in Go, the line ending of the first delimiter selects CRLF or LF for all later ones.
#include "weft/http/multipart.hpp"

#include <cstring>

#include "http/parameters.hpp"
#include "http/text.hpp"
#include "http/url.hpp"

namespace weft {
namespace detail {
namespace {

error make_multipart_error(const std::string& reason) {
  return {std::errc::bad_message, "malformed multipart body: " + reason};
}

/// The last component of the `filename*` or `filename` parameter.
std::string get_filename(const http::headers& parameters) {
  std::string name = parameters.get("filename");
  if (std::string_view extended = parameters.get("filename*"); same_word(take_until(extended, '\''), "UTF-8")) {
    take_until(extended, '\'');  // The language.
    name = unescaped(extended);
  }
  if (name.empty()) {
    return name;
  }
  name.erase(0, name.find_last_of("/\\") + 1);
  std::ranges::replace_if(name, is_control, '_');
  return name.empty() || name == "." || name == ".." ? "_" : name;
}

}  // namespace

class multipart_parser {
 public:
  explicit multipart_parser(const http::request& in) : source_(in.body) {
    const parameterized_value type = parse_parameterized_value(in.header.get("Content-Type"));
    const std::string& boundary = type.parameters.get("boundary");
    if (!type.value.starts_with("multipart/") || !source_) {
      failure_ = error(std::errc::not_supported, "Content-Type is \"" + type.value + "\", expected multipart/*");
    } else if (boundary.empty() || boundary.size() > max_boundary_size) {
      failure_ = make_multipart_error("Content-Type needs a boundary of 1 to 256 bytes");
    }
    delimiter_ = "\n--" + boundary;
    buffer_[end_++] = '\n';  // The first delimiter may be at the start of the input.
  }

  [[nodiscard]] std::uint64_t get_part_index() const noexcept { return part_index_; }

  result<http::headers> read_next_header(const context& ctx) {
    for (;;) {
      if (const result<void> scanned = scan_body(ctx); !scanned) {
        return scanned.error();
      }
      if (body_size_ == 0) {
        break;
      }
      begin_ += std::exchange(body_size_, 0);
    }
    // Nothing is consumed until the whole header is buffered, so a cancelled call can be repeated.
    if (get_buffered().substr(delimiter_.size()).starts_with("--")) {
      return errc::eof;
    }
    std::size_t offset = delimiter_.size();
    const result<std::string_view> padding = read_line(ctx, offset);
    if (!padding) {
      return padding.error();
    }
    if (!without_blanks(*padding).empty()) {
      return failure_ = make_multipart_error("text follows a boundary on its line");
    }
    const bool uses_crlf = padding->ends_with("\r\n");
    result<http::headers> header = read_fields(ctx, offset);
    if (header && part_index_++ == 0 && uses_crlf) {
      delimiter_.insert(0, 1, '\r');
    }
    return header;
  }

  result<std::size_t> read_body(const context& ctx, std::uint64_t part_index, io::bytes output) {
    if (part_index != part_index_) {
      return error(errc::closed, "read of a multipart part after the next one has started");
    }
    if (const result<void> scanned = scan_body(ctx); !scanned || body_size_ == 0) {
      return scanned ? error(errc::eof) : scanned.error();
    }
    const std::size_t count =
        get_buffered().copy(reinterpret_cast<char*>(output.data()), std::min(output.size(), body_size_));
    begin_ += count;
    body_size_ -= count;
    return count;
  }

 private:
  static constexpr std::size_t max_boundary_size = 256;
  static constexpr std::size_t max_header_size = std::size_t{16} << 10U;
  static constexpr std::size_t buffer_size = std::size_t{64} << 10U;

  [[nodiscard]] std::string_view get_buffered() const noexcept { return {buffer_.get() + begin_, end_ - begin_}; }

  result<void> fill_buffer(const context& ctx) {
    if (begin_ != 0) {
      std::memmove(buffer_.get(), buffer_.get() + begin_, end_ - begin_);
      end_ -= std::exchange(begin_, 0);
    }
    const result<std::size_t> count = source_.read(ctx, {buffer_.get() + end_, buffer_size - end_});
    if (count.error() == errc::eof) {
      return failure_ = error(errc::unexpected_eof, "the multipart body ends before its closing boundary");
    }
    end_ += count.value_or(0U);
    return count.error();
  }

  /// How many buffered bytes cannot belong to a delimiter. Sets `found` if a delimiter follows them.
  [[nodiscard]] std::size_t find_delimiter(bool& found) const noexcept {
    const std::string_view input = get_buffered();
    for (std::size_t index = 0; (index = input.find(delimiter_.front(), index)) != std::string_view::npos; ++index) {
      const std::string_view candidate = input.substr(index, delimiter_.size());
      if (!delimiter_.starts_with(candidate)) {
        continue;
      }
      const std::string_view suffix = input.substr(index + candidate.size(), 2);
      found = suffix == "--" || (!suffix.empty() && std::string_view(" \t\r\n").contains(suffix.front()));
      if (found || suffix.empty() || suffix == "-") {
        return index;
      }
    }
    return input.size();
  }

  /// Reads until `body_size_` is positive, or a delimiter is at the start of the buffer.
  result<void> scan_body(const context& ctx) {
    while (!failure_ && body_size_ == 0) {
      bool found = false;
      const std::size_t size = find_delimiter(found);
      const std::size_t skipped = std::min(size, blank_line_size_);
      begin_ += skipped;
      blank_line_size_ -= skipped;
      body_size_ = size - skipped;
      if (found) {
        break;
      }
      if (const result<void> filled = body_size_ == 0 ? fill_buffer(ctx) : result<void>(); !filled) {
        return filled;
      }
    }
    return failure_;
  }

  /// The line at `offset` in the buffer, with its line ending. Advances `offset`.
  result<std::string_view> read_line(const context& ctx, std::size_t& offset) {
    for (std::size_t searched = offset;;) {
      const std::string_view input = get_buffered().substr(0, max_header_size);
      if (const std::size_t end = input.find('\n', searched); end != std::string_view::npos) {
        const std::size_t start = std::exchange(offset, end + 1);
        return input.substr(start, offset - start);
      }
      if (input.size() == max_header_size) {
        return failure_ = error(errc::too_long, "the header of a multipart part is longer than 16 KiB");
      }
      searched = input.size();
      if (const result<void> filled = fill_buffer(ctx); !filled) {
        return filled.error();
      }
    }
  }

  /// Parses the fields at `offset`, and consumes the buffer up to the blank line.
  result<http::headers> read_fields(const context& ctx, std::size_t offset) {
    std::vector<http::field> fields;
    for (;;) {
      const result<std::string_view> line = read_line(ctx, offset);
      if (!line) {
        return line.error();
      }
      std::string_view text = *line;
      if (text == "\r\n" || text == "\n") {
        blank_line_size_ = text.size();
        begin_ += offset - text.size();
        break;
      }
      if ((text.starts_with(' ') || text.starts_with('\t')) && !fields.empty()) {
        fields.back().value.append(" ").append(without_blanks(text));
      } else if (const std::string_view name = take_until(text, ':'); is_token(name)) {
        fields.push_back({std::string(name), std::string(without_blanks(text))});
      } else {
        return failure_ = make_multipart_error("a line in the header of a part is not a field");
      }
    }
    http::headers header;
    for (const auto& [name, value] : fields) {
      header.add(name, value);
    }
    return header;
  }

  const io::reader source_;
  std::string delimiter_;
  error failure_;  ///< Permanent, unlike a cancellation.
  std::uint64_t part_index_ = 0;

  const std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(buffer_size);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t body_size_ = 0;  ///< The bytes at `begin_` that are known to belong to the current part.
  /// The blank line after a header stays buffered, because it is the start of the delimiter if the part has no body.
  std::size_t blank_line_size_ = 0;
};

namespace {

struct part_body {
  result<std::size_t> read(const context& ctx, std::span<std::byte> output) const {
    return parser->read_body(ctx, part_index, output);
  }

  std::shared_ptr<multipart_parser> parser;
  std::uint64_t part_index;
};

}  // namespace
}  // namespace detail

namespace http {

multipart_reader::multipart_reader(const request& in) : parser_(std::make_shared<detail::multipart_parser>(in)) {}

result<form_part> multipart_reader::next(const context& ctx) const {
  result<headers> header = parser_->read_next_header(ctx);
  if (!header) {
    return header.error();
  }
  const headers parameters = detail::parse_parameterized_value(header->get("Content-Disposition")).parameters;
  return form_part{.name = parameters.get("name"),
                   .filename = detail::get_filename(parameters),
                   .content_type = header->get("Content-Type"),
                   .header = std::move(*header),
                   .body = detail::part_body{parser_, parser_->get_part_index()}};
}

}  // namespace http
}  // namespace weft
