#pragma once

#include <string>

#include "weft/http/handler.hpp"
#include "weft/os/file.hpp"

#pragma GCC visibility push(default)

namespace weft::http {

struct file_server_options {
  /// The file that is served for a directory. Empty means none.
  std::string index_file = "index.html";
  /// Whether a directory without an index file gets a listing. Otherwise it is 404.
  bool list_directories = true;
  /// Whether names that start with a dot, such as ".git", are served and listed. ".well-known" always is.
  bool serve_dotfiles = false;
  /// Media types by extension, such as `{"glb", "model/gltf-binary"}`. They take precedence over the built-in ones.
  headers media_types = {};
};

/// Serves the regular files below `directory` for GET and HEAD, with media types, ranges and conditional requests. The
/// name is the route's wildcard `path` if there is one, else the request's path. No name or symbolic link leads outside
/// `directory`. A `Content-Type` or an `ETag` that is already in the response's header is kept.
[[nodiscard]] handler file_server(detail::path_view directory, file_server_options options = {});

/// Answers with one file, as `file_server` would. `path` is not checked, so it must not come from the request.
void serve_file(const context& ctx, const request& in, response_writer& out, detail::path_view path);

}  // namespace weft::http

#pragma GCC visibility pop
