#include "weft/http/client.hpp"

#include <format>

#include "http/client_fields.hpp"
#include "http/upload.hpp"
#include "tls/base64.hpp"

namespace weft {
namespace detail {
namespace {

bool is_redirect(const http::response& answer) {
  const int status = answer.status;
  return ((status >= 301 && status <= 303) || status == 307 || status == 308) && !answer.header.get("Location").empty();
}

/// A request as redirects change it.
class journey {
 public:
  journey(const http::request& first, http_url url) : first_(first), url_(std::move(url)) { authorise(); }

  [[nodiscard]] outgoing_request next() const {
    return {method_, url_, changed_header_ ? *changed_header_ : first_.header, keeps_body_ ? first_.body : no_body_,
            keeps_body_ ? first_.trailer : no_trailer_};
  }

  /// False if the redirect needs a body that has been used up.
  result<bool> follow(const http::response& redirect) {
    const bool repeats_body = redirect.status >= 307;
    if (repeats_body && !contents_of(next().body)) {
      return false;
    }
    result<http_url> target = parse_http_url(redirect.header.get("Location"), &url_);
    if (!target) {
      return error(std::errc::bad_message, "the server redirects to an " + target.error().message());
    }
    if (!repeats_body) {
      method_ = method_ == "HEAD" ? "HEAD" : "GET";
      keeps_body_ = false;
      drop({"Content-Length", "Content-Type", "Content-Encoding", "Content-Language", "Content-Location", "Expect"});
    }
    if (!target->same_origin(url_)) {
      drop({"Authorization", "Proxy-Authorization", "Cookie", "Cookie2", "Host"});
    }
    url_ = std::move(*target);
    authorise();
    return true;
  }

  /// Says which request it was. The query is left out, since it may hold a secret.
  [[nodiscard]] error named(const context& ctx, const error& failure) const {
    if (ctx.error()) {
      return ctx.error();
    }
    const std::string place = url_.text();
    return {failure.code(), std::string(method_) + ' ' + place.substr(0, place.find('?')) + ": " + failure.message()};
  }

 private:
  http::headers& own_header() { return changed_header_ ? *changed_header_ : changed_header_.emplace(first_.header); }

  void drop(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      own_header().erase(name);
    }
  }

  void authorise() {
    if (!url_.credentials.empty() && !own_header().contains("Authorization")) {
      own_header().add("Authorization", "Basic " + to_base64(url_.credentials));
    }
  }

  const http::request& first_;
  http_url url_;
  std::string_view method_ = first_.method;
  std::optional<http::headers> changed_header_;
  bool keeps_body_ = true;
  const io::reader no_body_;
  const http::headers no_trailer_;
};

}  // namespace
}  // namespace detail

namespace http {

client::client(client_options options) : pool_(std::make_shared<detail::connection_pool>(std::move(options))) {}

result<response> client::send(const context& ctx, const request& wanted) const {
  result<detail::http_url> url = detail::parse_http_url(wanted.url);
  if (!url) {
    return url.error();
  }
  detail::journey way(wanted, std::move(*url));
  const int most_redirects = pool_->options().max_redirects;
  for (int redirects = 0;; ++redirects) {
    result<response> answer = round_trip_with_managed_fields(ctx, pool_, way.next());
    if (!answer) {
      return way.named(ctx, answer.error());
    }
    result<bool> goes_on = most_redirects > 0 && detail::is_redirect(*answer);
    if (*goes_on) {
      goes_on = redirects < most_redirects ? way.follow(*answer)
                                           : error(std::format("stopped after {} redirects", redirects));
    }
    if (!goes_on) {
      return way.named(ctx, goes_on.error());
    }
    if (!*goes_on) {
      answer->url = way.next().url.text();
      return answer;
    }
  }
}

void client::close_idle_connections() const { pool_->close_idle(); }

}  // namespace http
}  // namespace weft
