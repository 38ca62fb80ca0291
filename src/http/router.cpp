// Routes hang in a tree of path segments, one for each host and method. Conflicts are refused, so the first route that
// a search finds is the most specific if it tries a literal before a wildcard, and a wildcard before the rest.
#include "weft/http/router.hpp"

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "http/pattern.hpp"
#include "http/text.hpp"
#include "http/url.hpp"
#include "weft/diag/labels.hpp"
#include "weft/sync/shared_mutex.hpp"

namespace weft {
namespace detail {
namespace {

struct route {
  route_pattern pattern;
  http::handler action;

  /// Whether it matches without a last wildcard's taking anything.
  [[nodiscard]] bool fits_exactly(std::string_view path) const {
    return pattern.segments.back().kind != route_pattern::match::rest ||
           (path.ends_with('/') && std::cmp_equal(std::count(path.begin(), path.end(), '/'), pattern.segments.size()));
  }
};

template <class T>
using by_name = std::map<std::string, T, std::less<>>;

struct route_node {
  void insert(const route& added) {
    route_node* node = this;
    for (const auto& [kind, text] : added.pattern.segments) {
      if (kind == route_pattern::match::rest) {
        node->for_rest = &added;
        return;
      }
      std::unique_ptr<route_node>& child = kind == route_pattern::match::one ? node->wildcard : node->literals[text];
      if (child == nullptr) {
        child = std::make_unique<route_node>();
      }
      node = child.get();
    }
    node->own = &added;
  }

  /// `path` is empty, or starts with a slash. It recurses no deeper than the longest pattern.
  [[nodiscard]] const route* find(std::string_view path) const {
    if (path.empty()) {
      return own;
    }
    const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
    path.remove_prefix(segment.size() + 1);
    const auto literal = !segment.contains('%') ? literals.find(segment) : literals.find(unescaped(segment));
    const route* found = literal != literals.end() ? literal->second->find(path) : nullptr;
    if (found == nullptr && wildcard != nullptr && !segment.empty()) {
      found = wildcard->find(path);
    }
    return found != nullptr ? found : for_rest;
  }

  by_name<std::unique_ptr<route_node>> literals;
  std::unique_ptr<route_node> wildcard;
  const route* own = nullptr;
  const route* for_rest = nullptr;
};

void redirect_to_path(http::response_writer& out, std::string_view path, std::string_view query) {
  std::string location;
  for (const char one : path) {  // To a browser "/\host" is another site.
    location += one == '\\' ? std::string_view("%5C") : std::string_view(&one, 1);
  }
  http::redirect(out, query.empty() ? location : location + '?' + std::string(query), 307);
}

void bind_wildcards(const route_pattern& pattern, std::string_view path, http::request& in) {
  in.pattern = pattern.text;
  in.params.clear();
  path.remove_prefix(1);
  for (const auto& [kind, text] : pattern.segments) {
    const std::string_view matched = kind == route_pattern::match::rest ? path : take_until(path, '/');
    if (kind != route_pattern::match::literal && !text.empty()) {
      in.params.push_back({text, unescaped(matched)});
    }
  }
}

}  // namespace

class route_table {
 public:
  void add(route added) {
    const std::scoped_lock hold(lock_);
    for (const route& earlier : routes_) {
      if (added.pattern.conflicts_with(earlier.pattern)) {
        panic("http: pattern \"" + added.pattern.text + "\" conflicts with \"" + earlier.pattern.text +
              "\": they match the same request, and neither is more specific");
      }
    }
    const route& kept = routes_.emplace_back(std::move(added));
    (kept.pattern.host.empty() ? any_host_ : hosts_[kept.pattern.host])[kept.pattern.method].insert(kept);
  }

  /// A route lives as long as the table.
  [[nodiscard]] const route* find(const http::request& in, std::string_view path) const {
    const std::shared_lock hold(lock_);
    for (const method_trees* trees : {trees_of_host(in), &any_host_}) {
      if (const route* const found = trees != nullptr ? find_in(*trees, in.method, path) : nullptr) {
        return found;
      }
    }
    return nullptr;
  }

  /// The value of an Allow field.
  [[nodiscard]] std::string methods_for(const http::request& in, std::string_view path) const {
    std::set<std::string_view> methods;
    const std::shared_lock hold(lock_);
    for (const method_trees* trees : {trees_of_host(in), &any_host_}) {
      if (trees == nullptr) {
        continue;
      }
      for (const auto& [method, tree] : *trees) {
        if (tree.find(path) != nullptr || (!path.ends_with('/') && tree.find(std::string(path) + '/') != nullptr)) {
          methods.insert(method);
        }
      }
    }
    if (methods.contains("GET")) {
      methods.insert("HEAD");
    }
    std::string list;
    for (const std::string_view method : methods) {
      list.append(list.empty() ? "" : ", ").append(method);
    }
    return list;
  }

 private:
  using method_trees = by_name<route_node>;

  [[nodiscard]] const method_trees* trees_of_host(const http::request& in) const {
    if (hosts_.empty()) {
      return nullptr;
    }
    std::string host = in.header.get("Host");
    host.resize(host.ends_with(']') ? host.size() : std::min(host.rfind(':'), host.size()));
    std::transform(host.begin(), host.end(), host.begin(), ascii_lower);
    const auto found = hosts_.find(host);
    return found != hosts_.end() ? &found->second : nullptr;
  }

  [[nodiscard]] static const route* find_in(const method_trees& trees, std::string_view method, std::string_view path) {
    const auto under = [&](std::string_view name) {
      const auto tree = trees.find(name);
      return tree != trees.end() ? tree->second.find(path) : nullptr;
    };
    const route* found = under(method);
    if (found == nullptr && method == "HEAD") {
      found = under("GET");
    }
    return found != nullptr ? found : under("");
  }

  mutable shared_mutex lock_;
  std::deque<route> routes_;
  by_name<method_trees> hosts_;
  method_trees any_host_;
};

}  // namespace detail

namespace http {

router::router() : table_(std::make_shared<detail::route_table>()) {}

void router::handle(std::string_view pattern, handler action) const {
  if (!action) {
    panic("http: nil handler");
  }
  table_->add({detail::route_pattern(pattern), std::move(action)});
}

void router::operator()(const context& ctx, request& in, response_writer& out) const {
  const auto [path, query] = detail::split_target(in.url);
  if (!path.starts_with('/')) {
    send_error(out, 400);
    return;
  }
  if (path.contains("//") || path.contains("/.")) {
    if (const std::string cleaned = without_dot_segments(path, detail::empty_segments::go); cleaned != path) {
      detail::redirect_to_path(out, cleaned, query);
      return;
    }
  }
  const detail::route* const found = table_->find(in, path);
  if (!path.ends_with('/') && (found == nullptr || !found->fits_exactly(path))) {
    const std::string folder = std::string(path) + '/';
    if (const detail::route* const below = table_->find(in, folder); below != nullptr && below->fits_exactly(folder)) {
      detail::redirect_to_path(out, folder, query);
      return;
    }
  }
  if (found != nullptr) {
    detail::bind_wildcards(found->pattern, path, in);
    const diag::label_scope labels{{"route", found->pattern.text}};
    found->action(ctx, in, out);
  } else if (const std::string allowed = table_->methods_for(in, path); !allowed.empty()) {
    out.header.set("Allow", allowed);
    send_error(out, 405);
  } else {
    send_error(out, 404, "404 page not found");
  }
}

}  // namespace http
}  // namespace weft
