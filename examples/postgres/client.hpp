// A PostgreSQL client on libpq's non-blocking calls. A query holds no thread while it waits, and its context cancels
// it.
#pragma once

#include <libpq-fe.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <weft/weft.hpp>

namespace postgres {

using row = std::vector<std::string>;
using connection = std::unique_ptr<PGconn, void (*)(PGconn*)>;

/// Opens up to `max_connections` on demand, and shares them among any number of goroutines.
class pool {
 public:
  pool(std::string connection_string, std::size_t max_connections);

  /// Runs one statement, with `parameters` for $1, $2 and so on. When `ctx` is cancelled, the server is told to stop
  /// the statement, and the result is the context's error. NULL is returned as an empty string.
  weft::result<std::vector<row>> execute_query(const weft::context& ctx, const std::string& sql,
                                               const std::vector<std::string>& parameters = {}) const;

 private:
  std::string connection_string_;
  weft::chan<connection> idle_;  ///< One element for each slot that is not in use; null if it has no connection.
};

}  // namespace postgres
