#include "http/file_response.hpp"

#include <format>

#include "http/date.hpp"
#include "http/field_list.hpp"
#include "tls/crypto.hpp"
#include "weft/io/transfer.hpp"

namespace weft::detail {
namespace {

using std::chrono::sys_seconds;

std::string make_entity_tag(const struct stat& status) {
  std::string tag = "\"";
  append_count(tag, static_cast<std::uint64_t>(status.st_mtim.tv_sec), 16);
  append_count(tag += '.', static_cast<std::uint64_t>(status.st_mtim.tv_nsec), 16);
  append_count(tag += '-', static_cast<std::uint64_t>(status.st_size), 16);
  return tag += '"';
}

enum class tag_comparison : bool { weak, strong };

bool match_entity_tags(std::string_view first, std::string_view second, tag_comparison comparison) noexcept {
  const auto strip_prefix = [](std::string_view tag) { return tag.substr(tag.starts_with("W/") ? 2 : 0); };
  return comparison == tag_comparison::weak ? strip_prefix(first) == strip_prefix(second)
                                            : first == second && !first.starts_with("W/");
}

/// The status that the preconditions in `header` call for: 200, 304 or 412.
int evaluate_preconditions(const http::headers& header, std::string_view tag, sys_seconds modified) {
  const auto lists_tag = [&](std::string_view name, tag_comparison comparison) {
    return std::ranges::any_of(split_field_list(header, name), [&](std::string_view member) {
      return member == "*" || match_entity_tags(member, tag, comparison);
    });
  };
  if (header.contains("If-Match") ? !lists_tag("If-Match", tag_comparison::strong)
                                  : modified > parse_http_date(header.get("If-Unmodified-Since")).value_or(modified)) {
    return 412;
  }
  const bool is_cached = header.contains("If-None-Match")
                             ? lists_tag("If-None-Match", tag_comparison::weak)
                             : parse_http_date(header.get("If-Modified-Since")) >= modified;
  return is_cached ? 304 : 200;
}

bool satisfies_if_range(std::string_view condition, std::string_view tag, sys_seconds modified) noexcept {
  return condition.empty() || (condition.ends_with('"') ? match_entity_tags(condition, tag, tag_comparison::strong)
                                                        : parse_http_date(condition) == modified);
}

/// Like `parse_count`, but a number that overflows saturates.
std::optional<std::uint64_t> parse_range_position(std::string_view text) noexcept {
  text = without_blanks(text);
  const bool is_number = !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
  return is_number ? std::optional(parse_count(text).value_or(UINT64_MAX)) : std::nullopt;
}

std::string format_content_range(byte_interval range, std::uint64_t file_size) {
  return std::format("bytes {}-{}/{}", range.offset, range.offset + range.size - 1, file_size);
}

void send_file_range(const context& ctx, http::response_writer& out, const os::file& file, byte_interval range) {
  file.seek(static_cast<std::int64_t>(range.offset)).value();
  io::copy_n(ctx, out, file, range.size).value();
}

void send_multiple_ranges(const context& ctx, http::response_writer& out, const os::file& file, std::uint64_t file_size,
                          const std::vector<byte_interval>& ranges) {
  std::array<char, sizeof(std::uint64_t)> random_bytes;
  generate_random_bytes(random_bytes);
  std::string boundary = "weft-";
  append_count(boundary, std::bit_cast<std::uint64_t>(random_bytes), 16);
  const std::string closing_delimiter = "\r\n--" + boundary + "--\r\n";
  std::vector<std::string> part_headers;
  std::uint64_t total_size = closing_delimiter.size();
  for (const byte_interval range : ranges) {
    std::string& text = part_headers.emplace_back((part_headers.empty() ? "--" : "\r\n--") + boundary + "\r\n");
    append_field(text, "Content-Type", out.header.get("Content-Type"));
    append_field(text, "Content-Range", format_content_range(range, file_size));
    total_size += text.append("\r\n").size() + range.size;
  }
  out.header.set("Content-Type", "multipart/byteranges; boundary=" + boundary);
  out.header.set("Content-Length", std::to_string(total_size));
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    out.write(ctx, part_headers[index]).value();
    send_file_range(ctx, out, file, ranges[index]);
  }
  out.write(ctx, closing_delimiter).value();
}

}  // namespace

std::optional<std::vector<byte_interval>> parse_range_field(std::string_view text, std::uint64_t file_size) {
  constexpr std::size_t max_range_count = 100;
  if (!same_word(without_blanks(take_until(text, '=')), "bytes") || !text.contains('-')) {
    return std::nullopt;
  }
  std::vector<byte_interval> ranges;
  for (std::uint64_t total_size = 0; !text.empty();) {
    std::string_view member = without_blanks(take_until(text, ','));
    if (member.empty()) {
      continue;
    }
    const bool is_suffix = member.starts_with('-');
    const bool is_open = member.find('-') == member.size() - 1 && !is_suffix;
    const std::optional<std::uint64_t> first = parse_range_position(take_until(member, '-'));
    const std::optional<std::uint64_t> last = is_open ? UINT64_MAX : parse_range_position(member);
    if (!last || (!is_suffix && (!first || *first > *last))) {
      return std::nullopt;
    }
    const std::uint64_t offset = is_suffix ? file_size - std::min(*last, file_size) : *first;
    if (offset < file_size) {
      ranges.push_back({offset, (is_suffix ? file_size : std::min(*last, file_size - 1) + 1) - offset});
      if ((total_size += ranges.back().size) > file_size || ranges.size() > max_range_count) {
        return std::nullopt;
      }
    }
  }
  return ranges;
}

void send_file_response(const context& ctx, const http::request& in, http::response_writer& out, const os::file& file,
                        const struct stat& status, std::string_view media_type) {
  const auto file_size = static_cast<std::uint64_t>(status.st_size);
  const sys_seconds modified{std::chrono::seconds(status.st_mtim.tv_sec)};
  const std::string tag = out.header.contains("ETag") ? out.header.get("ETag") : make_entity_tag(status);
  out.header.set("ETag", tag);
  out.header.set("Last-Modified", format_http_date(modified));
  out.status = evaluate_preconditions(in.header, tag, modified);
  if (out.status != 200) {
    return;
  }
  if (!out.header.contains("Content-Type")) {
    out.header.add("Content-Type", media_type);
  }
  out.header.set("Accept-Ranges", "bytes");
  out.header.set("X-Content-Type-Options", "nosniff");

  byte_interval range{0, file_size};
  const bool allows_ranges = file_size != 0 && satisfies_if_range(in.header.get("If-Range"), tag, modified);
  if (const auto ranges = allows_ranges ? parse_range_field(in.header.get("Range"), file_size) : std::nullopt) {
    if (ranges->empty()) {
      out.header.set("Content-Range", std::format("bytes */{}", file_size));
      return http::send_error(out, 416);
    }
    out.status = 206;
    if (ranges->size() > 1) {
      return send_multiple_ranges(ctx, out, file, file_size, *ranges);
    }
    range = ranges->front();
    out.header.set("Content-Range", format_content_range(range, file_size));
  }
  out.header.set("Content-Length", std::to_string(range.size));
  if (in.method != "HEAD") {
    send_file_range(ctx, out, file, range);
  }
}

}  // namespace weft::detail
