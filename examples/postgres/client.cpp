#include "client.hpp"

#include <array>
#include <chrono>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/io.hpp>

namespace postgres {
namespace {

using namespace std::chrono_literals;

using response = std::unique_ptr<PGresult, void (*)(PGresult*)>;

weft::error make_error(std::string_view libpq_message) {
  return weft::error(std::string(libpq_message.substr(0, libpq_message.find('\n'))));
}

weft::error get_last_error(PGconn* server) { return make_error(PQerrorMessage(server)); }

weft::result<connection> open_connection(const weft::context& ctx, const std::string& connection_string) {
  // Both libpq calls may block to resolve a host name.
  connection server(weft::blocking([&] { return PQconnectStart(connection_string.c_str()); }), PQfinish);
  PostgresPollingStatusType status = PGRES_POLLING_WRITING;
  while (status != PGRES_POLLING_OK) {
    if (status == PGRES_POLLING_FAILED || PQstatus(server.get()) == CONNECTION_BAD) return get_last_error(server.get());
    const int socket = PQsocket(server.get());
    const weft::result<void> ready =
        status == PGRES_POLLING_READING ? weft::io::wait_readable(ctx, socket) : weft::io::wait_writable(ctx, socket);
    if (!ready) return ready.error();
    status = weft::blocking([&] { return PQconnectPoll(server.get()); });
  }
  if (PQsetnonblocking(server.get(), 1) != 0) return get_last_error(server.get());
  return server;
}

weft::result<void> send_query(const weft::context& ctx, PGconn* server, const std::string& sql,
                              const std::vector<std::string>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int count = static_cast<int>(values.size());
  if (PQsendQueryParams(server, sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0) == 0) {
    return get_last_error(server);
  }
  while (const int status = PQflush(server)) {
    if (status < 0) return get_last_error(server);
    if (weft::result<void> ready = weft::io::wait_writable(ctx, PQsocket(server)); !ready) return ready;
  }
  return {};
}

/// Waits until `PQgetResult` will not block.
weft::result<void> wait_for_response(const weft::context& ctx, PGconn* server) {
  while (PQisBusy(server) != 0) {
    if (weft::result<void> ready = weft::io::wait_readable(ctx, PQsocket(server)); !ready) return ready;
    if (PQconsumeInput(server) == 0) return get_last_error(server);
  }
  return {};
}

weft::result<std::vector<row>> read_rows(const PGresult* table) {
  const ExecStatusType status = PQresultStatus(table);
  if (status == PGRES_FATAL_ERROR) return make_error(PQresultErrorMessage(table));
  if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK && status != PGRES_EMPTY_QUERY) {
    return weft::error(std::string("unsupported response ") + PQresStatus(status));
  }
  std::vector<row> rows;
  for (int row_index = 0; row_index < PQntuples(table); ++row_index) {
    row& fields = rows.emplace_back();
    for (int column = 0; column < PQnfields(table); ++column) fields.emplace_back(PQgetvalue(table, row_index, column));
  }
  return rows;
}

weft::result<std::vector<row>> receive_rows(const weft::context& ctx, PGconn* server) {
  if (const weft::result<void> ready = wait_for_response(ctx, server); !ready) return ready.error();
  weft::result<std::vector<row>> rows = read_rows(response(PQgetResult(server), PQclear).get());
  // One statement has one response. The null that follows it makes the connection idle.
  if (const weft::result<void> ready = wait_for_response(ctx, server); !ready) return ready.error();
  PQclear(PQgetResult(server));
  return rows;
}

/// Closing the socket would leave the statement running. The server also ignores a cancel request that overtakes the
/// statement, so the request is repeated until there is a response.
void cancel_query(PGconn* server) {
  constexpr int max_attempts = 20;
  const std::unique_ptr<PGcancel, void (*)(PGcancel*)> request(PQgetCancel(server), PQfreeCancel);
  for (int attempt = 0; attempt < max_attempts && PQisBusy(server) != 0; ++attempt) {
    std::array<char, 256> message{};
    weft::blocking([&] { PQcancel(request.get(), message.data(), static_cast<int>(message.size())); });
    static_cast<void>(wait_for_response(weft::context::background().with_timeout(250ms), server));
  }
}

}  // namespace

pool::pool(std::string connection_string, std::size_t max_connections)
    : connection_string_(std::move(connection_string)), idle_(max_connections) {
  for (std::size_t slot = 0; slot < max_connections; ++slot) idle_.send(connection(nullptr, PQfinish));
}

weft::result<std::vector<row>> pool::execute_query(const weft::context& ctx, const std::string& sql,
                                                   const std::vector<std::string>& parameters) const {
  std::optional<connection> slot;
  weft::select(weft::on_recv(idle_, [&](std::optional<connection> idle) { slot = std::move(idle); }),
               weft::on_recv(ctx.done(), [] {}));
  if (!slot) return ctx.error();

  connection& server = *slot;
  const weft::defer release_slot{[&] {
    // A connection that is broken, cancelled or inside a transaction must not affect the next statement.
    if (PQtransactionStatus(server.get()) != PQTRANS_IDLE) server.reset();
    idle_.send(std::move(server));
  }};
  if (!server) {
    weft::result<connection> opened = open_connection(ctx, connection_string_);
    if (!opened) return opened.error();
    server = std::move(*opened);
  }
  if (const weft::result<void> sent = send_query(ctx, server.get(), sql, parameters); !sent) return sent.error();
  weft::result<std::vector<row>> rows = receive_rows(ctx, server.get());
  if (!rows && ctx.error()) cancel_query(server.get());
  return rows;
}

}  // namespace postgres
