// postgres CONNECTION SQL...: runs the statements concurrently on a pool of connections, and prints their rows in the
// order of the arguments. An interrupt, or the first error, cancels the statements that are still running.
#include <csignal>
#include <cstddef>
#include <exception>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <weft/os.hpp>
#include <weft/weft.hpp>

#include "client.hpp"

namespace {

constexpr std::size_t max_connections = 4;

void print_rows(const std::vector<postgres::row>& rows) {
  for (const postgres::row& fields : rows) {
    for (const char* separator = ""; const std::string& field : fields) {
      std::cout << std::exchange(separator, "\t") << field;
    }
    std::cout << '\n';
  }
}

void run_statements(const std::string& connection_string, const std::vector<std::string>& statements) {
  const auto interrupted = weft::os::notify_context(weft::context::background(), {SIGINT, SIGTERM});
  const postgres::pool pool(connection_string, max_connections);
  std::vector<std::vector<postgres::row>> tables(statements.size());
  weft::task_group queries(interrupted);
  for (std::size_t index = 0; index < statements.size(); ++index) {
    queries.go(
        [&, index](const weft::context& ctx) { tables[index] = pool.execute_query(ctx, statements[index]).value(); });
  }
  queries.wait();
  for (const std::vector<postgres::row>& rows : tables) print_rows(rows);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: postgres CONNECTION SQL..., where CONNECTION is like 'host=/run/postgresql dbname=test'\n";
    return 2;
  }
  try {
    return weft::run([&] { run_statements(argv[1], {argv + 2, argv + argc}); });
  } catch (const std::exception& failure) {
    std::cerr << "postgres: " << failure.what() << '\n';
    return 1;
  }
}
