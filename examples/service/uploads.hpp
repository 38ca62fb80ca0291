#pragma once

#include <weft/http.hpp>

namespace service {

/// `GET /` is a page with an upload form. `POST /upload` reads a form and discards its files. `GET /live` is a
/// WebSocket that gets a message for each uploaded file, until `stopping` is cancelled.
void add_uploads(const weft::http::router& routes, const weft::context& stopping);

}  // namespace service
