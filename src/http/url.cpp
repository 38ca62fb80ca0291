#include "http/url.hpp"

#include <arpa/inet.h>
#include <idn2.h>

#include <memory>

#include "http/text.hpp"
#include "weft/http/url.hpp"

namespace weft {
namespace detail {
namespace {

constexpr character_set unreserved_characters("-._~");
constexpr character_set userinfo_characters("-._~%!$&'()*+,;=:@");
constexpr character_set hostname_characters("-._~%!$&'()*+,;=:]<>\"");
constexpr character_set target_characters("-._~%!$&'()*+,;=:@/?");

error make_url_error(std::string_view reason) {
  return {std::errc::invalid_argument, "invalid URL: " + std::string(reason)};
}

constexpr bool is_non_ascii(char byte) noexcept { return static_cast<unsigned char>(byte) >= 0x80; }

/// The byte that the escape at the start of `text` encodes, or nothing if there is no valid escape.
std::optional<char> decode_escape(std::string_view text) noexcept {
  const auto code = text.size() >= 3 && text[0] == '%' ? parse_count(text.substr(1, 2), 16) : std::nullopt;
  return code ? std::optional(static_cast<char>(*code)) : std::nullopt;
}

void append_escaped(std::string& output, std::string_view text, const character_set& literals) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  for (const char byte : text) {
    if (literals(byte)) {
      output += byte;
    } else {
      const auto code = static_cast<unsigned char>(byte);
      output.append({'%', digits[code / 16U], digits[code % 16U]});
    }
  }
}

/// Where the path starts, after any scheme and authority.
std::size_t path_offset(std::string_view url) noexcept {
  const std::size_t slash = url.find_first_of("/?");
  if (slash == std::string_view::npos || !url.substr(slash).starts_with("//") ||
      (slash != 0 && url[slash - 1] != ':')) {
    return 0;
  }
  return std::min(url.find_first_of("/?", slash + 2), url.size());
}

/// Converts an international name to Punycode by UTS #46, as Go and browsers do.
result<std::string> convert_to_ascii(const std::string& name) {
  char* output = nullptr;
  const int status = ::idn2_to_ascii_8z(name.c_str(), &output, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  const std::unique_ptr<char, decltype(&::idn2_free)> owner(output, ::idn2_free);
  if (status != IDN2_OK) {
    return make_url_error(std::string("its host is not a valid international name: ") + ::idn2_strerror(status));
  }
  // The mapping turns a full-width slash or colon into the ASCII delimiter.
  if (*output == '\0' || !unreserved_characters.covers(output)) {
    return make_url_error("its host is not a valid international name: it maps to a reserved character or to nothing");
  }
  return std::string(output);
}

result<std::string> parse_hostname(std::string_view text) {
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (!hostname_characters(text[index]) && !is_non_ascii(text[index])) {
      return make_url_error(std::string("its host contains '") + text[index] + '\'');
    }
    if (text[index] == '%') {
      if (const char byte = decode_escape(text.substr(index)).value_or('\0'); byte != '%' && !is_non_ascii(byte)) {
        return make_url_error("its host has an invalid percent escape");
      }
    }
  }
  if (const std::string decoded = unescaped(text); std::ranges::any_of(decoded, is_non_ascii)) {
    return convert_to_ascii(decoded);
  }
  std::string name(text);
  std::ranges::transform(name, name.begin(), ascii_lower);
  return name;
}

/// `text` is the part between the brackets. The result has the brackets, and a zone stays escaped.
result<std::string> parse_ipv6_literal(std::string_view text) {
  const std::size_t zone_offset = std::min(text.find("%25"), text.size());
  std::string address(text.substr(0, zone_offset));
  if (in6_addr parsed{}; ::inet_pton(AF_INET6, address.c_str(), &parsed) != 1) {
    return make_url_error("its host is in brackets but is not an IPv6 address");
  }
  std::ranges::transform(address, address.begin(), ascii_lower);
  if (zone_offset != text.size()) {
    const std::string_view zone = text.substr(zone_offset + 3);
    if (zone.empty() || !unreserved_characters.covers(unescaped(zone))) {
      return make_url_error("its host has an invalid IPv6 zone");
    }
    address += "%25" + unescaped(zone);
  }
  return '[' + address + ']';
}

/// Sets `url.host` and `url.credentials`. `url.secure` selects the default port.
result<void> parse_authority(std::string_view authority, http_url& url) {
  if (const std::size_t separator = authority.rfind('@'); separator != std::string_view::npos) {
    std::string_view userinfo = authority.substr(0, separator);
    if (!userinfo_characters.covers(userinfo) || !has_valid_escapes(userinfo)) {
      return make_url_error("its user name or password has a character that must be percent-encoded");
    }
    url.credentials = unescaped(take_until(userinfo, ':')) + ':';
    url.credentials += unescaped(userinfo);
    authority.remove_prefix(separator + 1);
  }
  const bool is_literal = authority.starts_with('[');
  const std::size_t host_size = is_literal ? authority.rfind(']') + 1 : std::min(authority.find(':'), authority.size());
  if (host_size == 0) {
    return make_url_error(is_literal ? "its host has no closing bracket" : "it has no host");
  }
  result<std::string> host = is_literal ? parse_ipv6_literal(authority.substr(1, host_size - 2))
                                        : parse_hostname(authority.substr(0, host_size));
  if (!host) {
    return host.error();
  }
  url.host = std::move(*host);
  if (const std::string_view suffix = authority.substr(host_size); !suffix.empty() && suffix != ":") {
    // The message does not quote the port, which is part of the password if that has an unescaped slash.
    const std::uint64_t port = suffix.starts_with(':') ? parse_count(suffix.substr(1)).value_or(0) : 0;
    if (port == 0 || port > UINT16_MAX) {
      return make_url_error("its port is not a number from 1 to 65535");
    }
    if (port != (url.secure ? 443 : 80)) {
      append_count(url.host += ':', port);
    }
  }
  return {};
}

/// Removes the scheme and the authority from `text`. A relative reference takes them from `base`.
result<http_url> take_origin(std::string_view& text, const http_url* base) {
  http_url url;
  const std::size_t delimiter = text.find_first_of(":/?");
  const bool has_scheme = delimiter != std::string_view::npos && text[delimiter] == ':';
  if (has_scheme || base == nullptr) {
    const std::string_view scheme = take_until(text, ':');
    url.secure = same_word(scheme, "https");
    if (!has_scheme || (!url.secure && !same_word(scheme, "http"))) {
      return make_url_error("it must start with http:// or https://");
    }
  } else {
    url.secure = base->secure;
  }
  std::string_view authority;
  if (text.starts_with("//") && (has_scheme || !text.starts_with("///"))) {
    authority = text.substr(2, text.find_first_of("/?", 2) - 2);
    text.remove_prefix(2 + authority.size());
  }
  if (authority.empty() && !has_scheme) {
    url.host = base->host;
    url.target = base->target;
  } else if (const result<void> parsed = parse_authority(authority, url); !parsed) {
    return parsed.error();
  }
  return url;
}

/// Section 5.2 of RFC 3986. Both arguments are a path with an optional query.
std::string resolve_target(std::string_view base, std::string_view reference) {
  if (reference.empty()) {
    return std::string(base);
  }
  const std::size_t query_offset = std::min(reference.find('?'), reference.size());
  const std::string_view base_path = split_target(base).path;
  std::string path(reference.substr(0, query_offset));
  if (!path.starts_with('/')) {
    path.insert(0, path.empty() ? base_path : base_path.substr(0, base_path.rfind('/') + 1));
  }
  return without_dot_segments(path, empty_segments::stay).append(reference.substr(query_offset));
}

}  // namespace

std::string_view http_url::get_hostname() const noexcept {
  return std::string_view(host).substr(0, host.starts_with('[') ? host.rfind(']') + 1 : host.find(':'));
}

std::string http_url::get_host_field() const {
  const std::size_t zone_offset = host.starts_with('[') ? host.find('%') : std::string::npos;
  return zone_offset == std::string::npos ? host : host.substr(0, zone_offset) + host.substr(host.rfind(']'));
}

std::string http_url::address() const {
  const bool has_port = get_hostname().size() != host.size();
  return unescaped(host) + (has_port ? "" : (secure ? ":443" : ":80"));
}

result<http_url> parse_http_url(std::string_view text, const http_url* base) {
  std::string_view fragment = without_blanks(text);
  text = take_until(fragment, '#');
  if (std::ranges::any_of(text, [](char byte) { return is_control(byte) || byte == '\t'; })) {
    return make_url_error("it has a control character");
  }
  result<http_url> url = take_origin(text, base);
  if (!url) {
    return url;
  }
  if (!has_valid_escapes(text.substr(0, text.find('?'))) || !has_valid_escapes(fragment)) {
    return make_url_error("a percent sign in its path or fragment starts no escape");
  }
  std::string target;
  append_escaped(target, text, target_characters);
  if (base != nullptr) {
    url->target = resolve_target(url->target.empty() ? std::string_view("/") : url->target, target);
  } else {
    url->target = target.starts_with('/') ? std::move(target) : '/' + target;
  }
  return url;
}

std::string without_dot_segments(std::string_view path, empty_segments empties) {
  std::string kept;
  path.remove_prefix(1);
  for (bool is_last = false; !is_last;) {
    is_last = !path.contains('/');
    const std::string_view segment = take_until(path, '/');
    if (segment == ".." && !kept.empty()) {
      kept.resize(kept.rfind('/'));
    }
    if (segment != "." && segment != ".." && (!segment.empty() || empties == empty_segments::stay)) {
      kept.append("/").append(segment);
    } else if (is_last) {
      kept += '/';
    }
  }
  return kept;
}

bool has_valid_escapes(std::string_view text) noexcept {
  for (std::size_t index = text.find('%'); index != std::string_view::npos; index = text.find('%', index + 3)) {
    if (!decode_escape(text.substr(index))) {
      return false;
    }
  }
  return true;
}

std::string unescaped(std::string_view text, plus_sign plus) {
  std::string decoded(text);
  std::size_t size = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (const std::optional<char> byte = decode_escape(text.substr(index))) {
      decoded[size++] = *byte;
      index += 2;
    } else {
      decoded[size++] = text[index] == '+' && plus == plus_sign::is_space ? ' ' : text[index];
    }
  }
  decoded.resize(size);
  return decoded;
}

std::vector<http::field> parse_query(std::string_view query) {
  std::vector<http::field> fields;
  while (!query.empty()) {
    if (std::string_view pair = take_until(query, '&'); !pair.empty()) {
      const std::string_view name = take_until(pair, '=');
      fields.push_back({unescaped(name, plus_sign::is_space), unescaped(pair, plus_sign::is_space)});
    }
  }
  return fields;
}

path_and_query split_target(std::string_view url) noexcept {
  if (!url.starts_with('/')) {
    url = take_until(url, '#');
    url.remove_prefix(path_offset(url));
  }
  const std::string_view path = take_until(url, '?');
  return {path, url};
}

}  // namespace detail

std::string http::escape(std::string_view text) {
  std::string escaped;
  detail::append_escaped(escaped, text, detail::unreserved_characters);
  return escaped;
}

std::string http::unescape(std::string_view text) { return detail::unescaped(text); }

}  // namespace weft
