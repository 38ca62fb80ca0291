#include "uploads.hpp"

#include <memory>
#include <string>
#include <string_view>

#include <weft/weft.hpp>

namespace service {
namespace {

namespace http = weft::http;

constexpr std::string_view upload_page = R"html(<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>Uploads</title>
<h1>Uploads</h1>
<form>
  <label>Files <input type="file" name="file" multiple required></label>
  <button>Upload</button>
</form>
<p id="state" role="status">Connecting</p>
<ul aria-live="polite"></ul>
<script type="module">
  const [form, state, list] = ["form", "#state", "ul"].map(selector => document.querySelector(selector));
  const socket = new WebSocket("/live");
  socket.onopen = () => state.textContent = "Connected. Uploads from every window appear below.";
  socket.onclose = event => state.textContent = `Disconnected: ${event.reason || event.code}`;
  socket.onmessage = event => list.appendChild(document.createElement("li")).textContent = event.data;
  form.onsubmit = async event => {
    event.preventDefault();
    try {
      const response = await fetch("/upload", {method: "POST", body: new FormData(form)});
      state.textContent = response.ok ? "Uploaded" : await response.text();
    } catch (error) {
      state.textContent = `The upload failed: ${error.message}`;
    }
  };
</script>
)html";

/// The message queue of each open WebSocket, by the id of its handler's goroutine.
using subscriber_map = weft::concurrent_map<std::uint64_t, weft::chan<std::string>>;

void receive_upload(const subscriber_map& subscribers, const weft::context& ctx, const http::request& in,
                    http::response_writer& out) {
  const weft::result<http::form> form = http::parse_form(ctx, in);
  if (!form) return http::send_error(out, form.error() == weft::errc::too_long ? 413 : 400, form.error().message());
  for (const http::form_file& file : form->files("file")) {
    const std::string message = file.filename + ": " + std::to_string(file.size) + " bytes";
    // A subscriber whose queue is full misses the message, so a slow browser delays no upload.
    subscribers.for_each([&](std::uint64_t, const weft::chan<std::string>& queue) { (void)queue.try_send(message); });
  }
  out.status = 204;
}

void send_updates(subscriber_map& subscribers, const weft::context& stopping, const http::request& in,
                  http::response_writer& out) {
  const weft::chan<std::string> queue(64);
  subscribers.store(weft::goroutine_id(), queue);
  const weft::defer unsubscribe{[&] { subscribers.erase(weft::goroutine_id()); }};
  const weft::result<http::websocket> socket = http::accept_websocket(in, out, {.max_message_size = 1024});
  if (!socket) return;

  // Only a read answers pings and detects that the browser has left.
  const weft::cancel_context session = stopping.with_cancel();
  weft::wait_group reader;
  reader.go([&] {
    while (socket->read()) {
    }
    session.cancel();
  });
  while (const weft::result<std::string> message = queue.recv(session)) {
    (void)socket->write_text(session, *message);  // It rejects a file name that is not UTF-8.
  }
  socket->close(1001, "the service is stopping");
}

}  // namespace

void add_uploads(const http::router& routes, const weft::context& stopping) {
  const auto subscribers = std::make_shared<subscriber_map>();
  routes.handle("GET /{$}", http::compress([](const weft::context&, http::request&, http::response_writer& out) {
                  out.header.set("Content-Type", "text/html; charset=utf-8");
                  (void)out.write(upload_page);
                }));
  routes.handle("POST /upload", [subscribers](const weft::context& ctx, http::request& in, http::response_writer& out) {
    receive_upload(*subscribers, ctx, in, out);
  });
  routes.handle("GET /live",
                [subscribers, stopping](const weft::context&, http::request& in, http::response_writer& out) {
                  send_updates(*subscribers, stopping, in, out);
                });
}

}  // namespace service
