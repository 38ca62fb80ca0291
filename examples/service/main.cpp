// service is a small web service: a store, a stream of events, a page for uploads, and calls to back ends. SIGINT or
// SIGTERM stops it gracefully, and a second signal at once.
//
//   service 127.0.0.1:8080 &
//   service --backend http://127.0.0.1:8080 127.0.0.1:8081 &
//   curl -X PUT -d hello 127.0.0.1:8080/items/greeting
//   curl 127.0.0.1:8081/gather/items/greeting
#include <exception>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http.hpp>
#include <weft/os.hpp>
#include <weft/weft.hpp>

#include "routes.hpp"
#include "uploads.hpp"

namespace {

constexpr std::string_view usage = R"(usage: service [OPTION...] HOST:PORT

  --backend URL  a back end for /gather and /relay; may be repeated
  --ca FILE      trust this authority for back ends, in place of the system's
  --cert FILE    serve https with this certificate
  --files DIR    serve this directory at /files/
  --key FILE     its key, if that is in another file
  --profiles     serve /debug/pprof/, to anybody who can connect
)";

struct settings {
  std::string address;
  std::string files_directory;
  std::vector<std::string> backends;
  weft::tls::config as_client;
  weft::tls::config as_server;
  bool profiles = false;
};

std::optional<settings> parse(const std::vector<std::string>& words) {
  settings given;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool has_value = word + 1 != words.end();
    if (*word == "--backend" && has_value) {
      given.backends.push_back(*++word);
    } else if (*word == "--ca" && has_value) {
      given.as_client.ca_file = *++word;
    } else if (*word == "--cert" && has_value) {
      given.as_server.cert_file = *++word;
    } else if (*word == "--files" && has_value) {
      given.files_directory = *++word;
    } else if (*word == "--key" && has_value) {
      given.as_server.key_file = *++word;
    } else if (*word == "--profiles") {
      given.profiles = true;
    } else if (!word->starts_with('-') && given.address.empty()) {
      given.address = *word;
    } else {
      return std::nullopt;
    }
  }
  return given.address.empty() ? std::nullopt : std::optional(given);
}

void serve(const settings& given) {
  const weft::os::signal_context stopping = weft::os::notify_context({}, {SIGINT, SIGTERM});
  stopping.after_func([stopping] { stopping.stop(); });

  const weft::http::router routes;
  service::add_store(routes);
  service::add_streams(routes, stopping);
  service::add_backends(routes, weft::http::client({.tls = given.as_client}), given.backends);
  service::add_uploads(routes, stopping);
  if (!given.files_directory.empty()) {
    routes.handle("GET /files/{path...}", weft::http::file_server(given.files_directory));
  }
  if (given.profiles) routes.handle("GET /debug/pprof/", weft::http::pprof());

  weft::net::listener listener = weft::net::listen("tcp", given.address).value();
  const bool secure = !given.as_server.cert_file.empty() || !given.as_server.key_file.empty();
  if (secure) listener = weft::tls::listen(listener, given.as_server).value();
  std::cout << "serving " << (secure ? "https://" : "http://") << listener.address() << std::endl;

  weft::http::serve(stopping, listener, routes).value();
  std::cout << "stopped: " << stopping.cause() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<settings> given = parse({argv + 1, argv + argc});
  if (!given) {
    std::cerr << usage;
    return 2;
  }
  try {
    return weft::run([&] { serve(*given); });
  } catch (const std::exception& failure) {
    std::cerr << "service: " << failure.what() << '\n';
    return 1;
  }
}
