#include "http/proxy.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>

#include "base/settings.hpp"
#include "http/text.hpp"
#include "tls/base64.hpp"
#include "weft/net/address.hpp"

namespace weft::detail {
namespace {

/// IPv4 addresses are mapped into IPv6.
using ip_bytes = std::array<std::uint8_t, 16>;
constexpr std::size_t ipv4_offset = 12;

std::optional<ip_bytes> parse_ip_bytes(std::string_view text) {
  const std::string terminated(text);
  ip_bytes address{};
  if (::inet_pton(AF_INET6, terminated.c_str(), address.data()) == 1) {
    return address;
  }
  address = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return ::inet_pton(AF_INET, terminated.c_str(), &address[ipv4_offset]) == 1 ? std::optional(address) : std::nullopt;
}

bool is_in_cidr_range(const ip_bytes& address, std::string_view range) {
  const std::string_view base_text = take_until(range, '/');
  const std::optional<ip_bytes> base = parse_ip_bytes(base_text);
  const std::size_t first_bit = base_text.contains(':') ? 0 : ipv4_offset * 8;
  const std::optional<std::uint64_t> prefix_length = parse_count(range);
  if (!base || !prefix_length || *prefix_length > (address.size() * 8) - first_bit) {
    return false;
  }
  for (std::size_t bit = 0; bit < first_bit + *prefix_length; ++bit) {
    if (((address[bit / 8] ^ (*base)[bit / 8]) & (0x80 >> (bit % 8))) != 0) {
      return false;
    }
  }
  return true;
}

bool matches_no_proxy_entry(std::string_view entry, const net::host_port& target, const std::optional<ip_bytes>& ip) {
  if (entry == "*" || entry.contains('/')) {
    return entry == "*" || (ip && is_in_cidr_range(*ip, entry));
  }
  const result<net::host_port> parts = net::split_host_port(entry);
  if (parts && !parts->port.empty() && parts->port != target.port) {
    return false;
  }
  std::string_view host = parts ? parts->host : entry;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  if (ip || host.empty()) {
    return ip && ip == parse_ip_bytes(host);
  }
  host.remove_prefix(host.starts_with("*.") ? 1 : 0);
  return host.starts_with('.') ? target.host.ends_with(host)
                               : target.host == host || target.host.ends_with('.' + std::string(host));
}

std::optional<result<http_url>> parse_proxy_setting(std::string_view name, std::string_view value) {
  value = without_blanks(value);
  if (value.empty()) {
    return std::nullopt;
  }
  result<http_url> url = parse_http_url((value.contains("://") ? "" : "http://") + std::string(value));
  // The value may hold a password, so it is not quoted.
  return url ? url : error(url.error().code(), std::string(name) + " is an " + url.error().message());
}

std::string read_either_variable(const char* upper_name, const char* lower_name) {
  const std::string_view value = environment(upper_name);
  return std::string(value.empty() ? environment(lower_name) : value);
}

}  // namespace

proxy_selector::proxy_selector(const http::proxy_config& config)
    : proxies_{parse_proxy_setting("http_proxy", config.http_proxy),
               parse_proxy_setting("https_proxy", config.https_proxy)},
      no_proxy_(config.no_proxy) {
  std::ranges::transform(no_proxy_, no_proxy_.begin(), ascii_lower);
}

result<const http_url*> proxy_selector::select_proxy(const http_url& url) const {
  const std::optional<result<http_url>>& proxy = proxies_[url.secure ? 1 : 0];
  if (!proxy) {
    return nullptr;
  }
  const result<net::host_port> target = net::split_host_port(url.address());
  if (!target) {
    return target.error();
  }
  const std::optional<ip_bytes> ip = parse_ip_bytes(target->host);
  if (target->host == "localhost" || (ip && (is_in_cidr_range(*ip, "127.0.0.0/8") || ip == parse_ip_bytes("::1")))) {
    return nullptr;
  }
  for (std::string_view rest = no_proxy_; !rest.empty();) {
    if (matches_no_proxy_entry(without_blanks(take_until(rest, ',')), *target, ip)) {
      return nullptr;
    }
  }
  return *proxy ? result<const http_url*>(&**proxy) : proxy->error();
}

http::proxy_config read_proxy_environment() {
  // In a CGI program, a request's Proxy field sets HTTP_PROXY.
  const bool is_cgi = !environment("REQUEST_METHOD").empty();
  return {.http_proxy = read_either_variable(is_cgi ? "http_proxy" : "HTTP_PROXY", "http_proxy"),
          .https_proxy = read_either_variable("HTTPS_PROXY", "https_proxy"),
          .no_proxy = read_either_variable("NO_PROXY", "no_proxy")};
}

void append_proxy_authorization(std::string& head, const http_url& proxy) {
  if (!proxy.credentials.empty()) {
    append_field(head, "Proxy-Authorization", "Basic " + to_base64(proxy.credentials));
  }
}

}  // namespace weft::detail
