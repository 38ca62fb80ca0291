// Response heads, chunk lines and trailers.
#include <algorithm>
#include <optional>

#include "http/parser.hpp"
#include "http/text.hpp"

namespace weft::detail {
namespace {

/// Removes the first line from `text`. It fails if that has a control character, or in strict mode a bare LF.
result<std::string_view> take_line(std::string_view& text, syntax_mode mode) {
  std::string_view line = take_until(text, '\n');
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  } else if (mode == syntax_mode::strict) {
    return malformed("a line ends in a bare LF");
  }
  if (std::ranges::any_of(line, [](char character) { return is_control(character); })) {
    return malformed("a line has a control character");
  }
  return line;
}

[[nodiscard]] bool starts_with_blank(std::string_view text) noexcept {
  return text.starts_with(' ') || text.starts_with('\t');
}

/// `text` is field lines and then an empty line. The result is true if a name had a space, which only lenient mode
/// accepts: trailing spaces are removed, and a field with any other is dropped.
result<bool> parse_fields(std::string_view text, syntax_mode mode, http::headers& fields) {
  bool has_irregular_name = false;
  for (std::string unfolded;;) {
    const result<std::string_view> line = take_line(text, mode);
    if (!line || line->empty()) {
      return line ? result<bool>(has_irregular_name) : line.error();
    }
    std::string_view value = *line;
    std::string_view name = take_until(value, ':');
    if (name.size() == line->size() || starts_with_blank(name)) {
      return malformed("a field line has no name and colon");
    }
    value = without_blanks(value);
    if (starts_with_blank(text)) {
      for (unfolded = value; starts_with_blank(text);) {
        const result<std::string_view> continuation = take_line(text, mode);
        if (!continuation) {
          return continuation.error();
        }
        unfolded.append(" ").append(without_blanks(*continuation));
      }
      value = without_blanks(unfolded);
    }
    if (!is_token(name)) {
      const auto is_accepted = [](char character) { return character == ' ' || token_characters(character); };
      if (mode == syntax_mode::strict || !std::ranges::all_of(name, is_accepted)) {
        return malformed("a field has an invalid name");
      }
      has_irregular_name = true;
      name = without_blanks(name);
      if (!is_token(name)) {
        continue;
      }
    }
    fields.add(name, value);
  }
}

/// The result is true for HTTP/1.1 and later versions.
result<bool> parse_status_line(std::string_view line, http::response& message) {
  const std::string_view version = take_until(line, ' ');
  line = without_blanks(line);
  const std::string_view code = take_until(line, ' ');
  if (version.size() != std::string_view("HTTP/1.1").size() || !version.starts_with("HTTP/") || version[6] != '.' ||
      !parse_count(version.substr(5, 1)) || !parse_count(version.substr(7))) {
    return malformed("the status line has no valid version");
  }
  message.status = code.size() == 3 ? static_cast<int>(parse_count(code).value_or(0)) : 0;
  if (message.status < 100) {
    return malformed("the status line has no valid status code");
  }
  return version >= "HTTP/1.1";
}

/// The fields of a response that determine its framing and the reuse of its connection.
struct framing_fields {
  result<void> add(std::string_view name, std::string_view value) {
    if (same_word(name, "Content-Length")) {
      do {
        const std::optional<std::uint64_t> parsed = parse_count(without_blanks(take_until(value, ',')));
        if (!parsed || length.value_or(*parsed) != *parsed) {
          return malformed("Content-Length is invalid, or has different values");
        }
        length = parsed;
        ++length_count;
      } while (!value.empty());
    } else if (same_word(name, "Transfer-Encoding")) {
      is_chunked = ++coding_count == 1 && same_word(value, "chunked");
    } else if (same_word(name, "Connection")) {
      has_close = has_close || lists_word(value, "close");
      has_keep_alive = has_keep_alive || lists_word(value, "keep-alive");
    }
    return {};
  }

  std::optional<std::uint64_t> length;
  int length_count = 0;
  int coding_count = 0;
  bool is_chunked = false;
  bool has_close = false;
  bool has_keep_alive = false;
};

}  // namespace

std::size_t find_head_end(std::string_view text, std::size_t start) noexcept {
  for (std::size_t index = text.find('\n', start); index != text.npos; index = text.find('\n', index + 1)) {
    if (text[index - 1] == '\n' || (text[index - 1] == '\r' && text[index - 2] == '\n')) {
      return index + 1;
    }
  }
  return 0;
}

result<message_terms> parse_response_head(std::string_view head, http::response& message, bool answers_head) {
  const result<bool> is_http11 = parse_status_line(take_until(head, '\n'), message);
  const result<bool> is_irregular = is_http11 ? parse_fields(head, syntax_mode::lenient, message.header) : is_http11;
  if (!is_irregular) {
    return is_irregular.error();
  }
  message.protocol = *is_http11 ? "HTTP/1.1" : "HTTP/1.0";
  framing_fields fields;
  for (const auto& [name, value] : message.header) {
    if (const result<void> added = fields.add(name, value); !added) {
      return added.error();
    }
  }
  // An intermediary may have framed an ambiguous response differently, so its connection is not reused.
  const bool is_ambiguous = *is_irregular || (fields.coding_count != 0 && (fields.length || !*is_http11));
  message_terms terms{.is_http11 = *is_http11,
                      .keep_alive = !fields.has_close && (*is_http11 || fields.has_keep_alive) && !is_ambiguous};
  const bool has_coding = fields.coding_count != 0 && *is_http11;
  if (has_coding && !fields.is_chunked) {
    return malformed("the only supported Transfer-Encoding is chunked");
  }
  if (has_coding) {
    message.header.erase("Content-Length");
  } else if (fields.length_count > 1) {
    message.header.set("Content-Length", std::to_string(*fields.length));
  }
  if (answers_head || message.status < 200 || message.status == 204 || message.status == 304) {
    return terms;
  }
  if (has_coding) {
    terms.framing = body_framing::chunked;
  } else if (fields.length) {
    terms.length = *fields.length;
  } else {
    terms.framing = body_framing::until_close;
    terms.keep_alive = false;
  }
  return terms;
}

result<chunk_start> parse_chunk_start(std::string_view input, bool follows_data, syntax_mode mode,
                                      http::headers& trailer) {
  const std::string_view separator = follows_data ? "\r\n" : "";
  if (!separator.starts_with(input.substr(0, separator.size()))) {
    return malformed("a chunk is longer than its size");
  }
  const std::size_t line_size = input.find('\n', separator.size()) + 1;
  if (line_size == 0) {
    return chunk_start{};
  }
  std::string_view rest = input.substr(separator.size());
  const result<std::string_view> line = take_line(rest, syntax_mode::strict);
  if (!line) {
    return line.error();
  }
  std::string_view digits = line->substr(0, line->find(';'));
  if (mode == syntax_mode::lenient || digits.size() != line->size()) {
    digits = digits.substr(0, digits.find_last_not_of(" \t") + 1);
  }
  const std::optional<std::uint64_t> size = parse_count(digits, 16);
  if (!size) {
    return malformed("a chunk has an invalid size");
  }
  if (*size != 0) {
    return chunk_start{line_size, *size};
  }
  const std::size_t end = find_head_end(input, line_size);
  if (end == 0) {
    return chunk_start{};
  }
  const result<bool> parsed = parse_fields(input.substr(line_size, end - line_size), mode, trailer);
  return parsed ? result<chunk_start>(chunk_start{end, 0}) : parsed.error();
}

}  // namespace weft::detail
