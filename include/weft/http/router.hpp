#pragma once

#include <memory>
#include <string_view>

#include "weft/http/handler.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class route_table;

}  // namespace detail

namespace http {

/// Go's `ServeMux`, as a handle. It is a handler itself, and routes may be added while it serves.
class router {
 public:
  router();

  /// A pattern is "[METHOD ][HOST]/PATH". In the path `{name}` matches a segment and `{name...}` all the rest. A path
  /// that ends in a slash matches everything below it, unless `{$}` follows. GET also matches HEAD.
  ///
  /// Of the patterns that match a request, the most specific wins. It is a panic if the pattern is malformed, or if it
  /// shares a request with another and neither is more specific.
  void handle(std::string_view pattern, handler action) const;

  /// With no route it answers 404, or 405 if only the method is wrong. It redirects a path that has empty or dot
  /// segments, or that lacks the last slash of a route.
  void operator()(const context& ctx, request& in, response_writer& out) const;

 private:
  std::shared_ptr<detail::route_table> table_;
};

}  // namespace http
}  // namespace weft

#pragma GCC visibility pop
