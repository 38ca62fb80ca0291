// The storage model of RFC 6265, section 5, with the rules for secure cookies and the limits of RFC 6265bis.
#include "weft/http/cookie_jar.hpp"

#include <arpa/inet.h>
#include <libpsl.h>

#include <map>
#include <mutex>
#include <tuple>

#include "http/date.hpp"
#include "http/text.hpp"
#include "http/url.hpp"
#include "weft/sync/mutex.hpp"

namespace weft {
namespace detail {
namespace {

using std::chrono::sys_seconds;

struct stored_cookie {
  std::string name;
  std::string value;
  std::string domain = {};
  std::string path = {};
  sys_seconds expiry = sys_seconds::max();
  bool is_host_only = true;
  bool is_secure = false;
  std::uint64_t creation_index = 0;
  std::uint64_t access_index = 0;
};

/// The parts of a request's URL that select cookies.
struct cookie_origin {
  explicit cookie_origin(const http_url& url) : host(url.get_hostname()), path(split_target(url.target).path) {
    if (host.ends_with('.')) {
      host.pop_back();
    }
    in_addr address{};
    const bool is_ipv4 = ::inet_pton(AF_INET, host.c_str(), &address) == 1;
    is_ip_address = is_ipv4 || host.starts_with('[');
    is_secure = url.secure || host == "localhost" || host == "[::1]" || (is_ipv4 && host.starts_with("127."));
    const char* const registrable = is_ip_address ? nullptr : ::psl_registrable_domain(::psl_builtin(), host.c_str());
    site = registrable != nullptr ? registrable : host;
  }

  [[nodiscard]] bool matches_domain(std::string_view domain) const noexcept {
    return host == domain || (!is_ip_address && host.ends_with(domain) && host[host.size() - domain.size() - 1] == '.');
  }

  [[nodiscard]] bool matches(const stored_cookie& entry) const noexcept {
    const std::size_t size = entry.path.size();
    return (entry.is_host_only ? host == entry.domain : matches_domain(entry.domain)) &&
           (is_secure || !entry.is_secure) && path.starts_with(entry.path) &&
           (path.size() == size || entry.path.ends_with('/') || path[size] == '/');
  }

  std::string host;
  std::string path;
  std::string site;  ///< The registrable domain. No cookie is shared beyond it.
  bool is_ip_address = false;
  bool is_secure = false;  ///< As in browsers, loopback counts as secure.
};

std::optional<sys_seconds> parse_max_age(std::string_view text, sys_seconds current_time) {
  constexpr std::uint64_t max_seconds = std::uint64_t{1} << 40U;
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  const std::uint64_t seconds = is_negative ? 0 : std::min(parse_count(text).value_or(max_seconds), max_seconds);
  return current_time + std::chrono::seconds(seconds);
}

void parse_cookie_attributes(std::string_view text, sys_seconds current_time, stored_cookie& entry) {
  constexpr std::size_t max_attribute_size = 1024;
  std::optional<sys_seconds> max_age_expiry;
  while (!text.empty()) {
    std::string_view value = take_until(text, ';');
    const std::string_view name = without_blanks(take_until(value, '='));
    value = without_blanks(value);
    if (value.size() > max_attribute_size) {
      continue;
    }
    if (same_word(name, "Expires")) {
      entry.expiry = parse_http_date(value).value_or(entry.expiry);
    } else if (same_word(name, "Max-Age")) {
      max_age_expiry = parse_max_age(value, current_time).or_else([&] { return max_age_expiry; });
    } else if (same_word(name, "Domain") && !value.empty()) {
      entry.domain = value.substr(value.starts_with('.') ? 1 : 0);
      std::ranges::transform(entry.domain, entry.domain.begin(), ascii_lower);
    } else if (same_word(name, "Path")) {
      entry.path = value;
    } else if (same_word(name, "Secure")) {
      entry.is_secure = true;
    }
  }
  entry.expiry = max_age_expiry.value_or(entry.expiry);
}

/// Nothing if the field is malformed, or if `origin` may not set this cookie.
std::optional<stored_cookie> parse_set_cookie(std::string_view text, const cookie_origin& origin,
                                              sys_seconds current_time) {
  constexpr std::size_t max_cookie_size = 4096;
  std::string_view pair = take_until(text, ';');
  if (!pair.contains('=') || pair.size() > max_cookie_size || std::ranges::any_of(pair, is_control)) {
    return std::nullopt;
  }
  stored_cookie entry{std::string(without_blanks(take_until(pair, '='))), std::string(without_blanks(pair))};
  parse_cookie_attributes(text, current_time, entry);
  const auto has_prefix = [&](std::string_view prefix) {
    return same_word(std::string_view(entry.name).substr(0, prefix.size()), prefix);
  };
  if (entry.name.empty() || (entry.is_secure && !origin.is_secure) || (has_prefix("__Secure-") && !entry.is_secure) ||
      (has_prefix("__Host-") && (!entry.is_secure || !entry.domain.empty() || entry.path != "/"))) {
    return std::nullopt;
  }
  if (entry.domain.empty()) {
    entry.domain = origin.host;
  } else if (origin.matches_domain(entry.domain) && entry.domain.size() >= origin.site.size()) {
    entry.is_host_only = false;
  } else {
    return std::nullopt;
  }
  if (!entry.path.starts_with('/')) {
    entry.path = origin.path.substr(0, std::max<std::size_t>(origin.path.rfind('/'), 1));
  }
  return entry;
}

}  // namespace

class cookie_store {
 public:
  void store(const http_url& url, const std::vector<std::string>& fields) {
    const cookie_origin origin(url);
    const sys_seconds current_time = get_system_time();
    const std::scoped_lock lock(mutex_);
    for (const std::string& text : fields) {
      if (std::optional<stored_cookie> entry = parse_set_cookie(text, origin, current_time)) {
        insert(origin, std::move(*entry), current_time);
      }
    }
  }

  std::string get_field(const http_url& url) {
    const cookie_origin origin(url);
    const sys_seconds current_time = get_system_time();
    const std::scoped_lock lock(mutex_);
    std::vector<const stored_cookie*> matches;
    for (auto [position, end] = by_site_.equal_range(origin.site); position != end; ++position) {
      if (stored_cookie& entry = position->second; entry.expiry > current_time && origin.matches(entry)) {
        entry.access_index = ++sequence_;
        matches.push_back(&entry);
      }
    }
    std::ranges::sort(matches, {}, [](const stored_cookie* entry) {
      return std::pair(-std::ssize(entry->path), entry->creation_index);
    });
    std::string text;
    for (const stored_cookie* entry : matches) {
      text.append(text.empty() ? "" : "; ").append(entry->name).append("=").append(entry->value);
    }
    return text;
  }

 private:
  using cookie_map = std::multimap<std::string, stored_cookie>;

  static constexpr std::size_t max_cookies_per_site = 180;
  static constexpr std::size_t max_cookies = 3000;

  void insert(const cookie_origin& origin, stored_cookie entry, sys_seconds current_time) {
    const auto [first, last] = by_site_.equal_range(origin.site);
    const auto get_key = [](const stored_cookie& cookie) { return std::tie(cookie.name, cookie.domain, cookie.path); };
    const auto previous =
        std::find_if(first, last, [&](const auto& item) { return get_key(item.second) == get_key(entry); });
    entry.creation_index = entry.access_index = ++sequence_;
    if (previous != last) {
      if (previous->second.is_secure && !origin.is_secure) {
        return;
      }
      entry.creation_index = previous->second.creation_index;
      by_site_.erase(previous);
    }
    if (entry.expiry <= current_time) {
      return;
    }
    if (by_site_.count(origin.site) == max_cookies_per_site) {
      evict(by_site_.equal_range(origin.site), current_time);
    } else if (by_site_.size() == max_cookies) {
      evict({by_site_.begin(), by_site_.end()}, current_time);
    }
    by_site_.emplace(origin.site, std::move(entry));
  }

  /// Erases an expired cookie in `range`, or else the least recently used one.
  void evict(std::pair<cookie_map::iterator, cookie_map::iterator> range, sys_seconds current_time) {
    by_site_.erase(std::ranges::min_element(range.first, range.second, {}, [&](const auto& item) {
      return item.second.expiry <= current_time ? 0 : item.second.access_index;
    }));
  }

  mutex mutex_;
  cookie_map by_site_;
  std::uint64_t sequence_ = 0;
};

}  // namespace detail

namespace http {

cookie_jar::cookie_jar() : store_(std::make_shared<detail::cookie_store>()) {}

result<void> cookie_jar::store_cookies(std::string_view url, const headers& header) const {
  const result<detail::http_url> parsed = detail::parse_http_url(url);
  if (parsed && header.contains("Set-Cookie")) {
    store_->store(*parsed, header.values("Set-Cookie"));
  }
  return parsed.error();
}

std::string cookie_jar::get_cookie_field(std::string_view url) const {
  const result<detail::http_url> parsed = detail::parse_http_url(url);
  return parsed ? store_->get_field(*parsed) : std::string();
}

}  // namespace http
}  // namespace weft
