#pragma once

#include "weft/http/handler.hpp"

#pragma GCC visibility push(default)

namespace weft::http {

/// Go's `net/http/pprof`: an index, the profiles, a trace and the metrics. Mount it on a pattern that ends in a slash,
/// usually "GET /debug/pprof/". It shows the program's command line and internals, and asks for no password.
[[nodiscard]] handler pprof();

}  // namespace weft::http

#pragma GCC visibility pop
