#include "weft/http/pprof.hpp"

#include <array>
#include <chrono>

#include "http/text.hpp"
#include "weft/diag/metrics.hpp"
#include "weft/diag/profile.hpp"
#include "weft/diag/stacks.hpp"
#include "weft/diag/trace.hpp"
#include "weft/io/transfer.hpp"
#include "weft/os/file.hpp"

namespace weft {
namespace detail {
namespace {

using http::request;
using http::response_writer;

/// `go tool pprof` shows the message of an error that has this field.
void refuse_profile(response_writer& out, int status, const std::string& message) {
  out.header.set("X-Go-Pprof", "1");
  out.header.erase("Content-Disposition");
  http::send_error(out, status, message);
}

void offer_as_file(response_writer& out, std::string_view name) {
  out.header.set("Content-Type", "application/octet-stream");
  out.header.set("Content-Disposition", "attachment; filename=\"" + std::string(name) + '"');
}

/// If the request's are no positive integer, it answers and returns nothing.
std::optional<interval> seconds_asked(const request& in, response_writer& out, std::uint64_t usual) {
  const std::string text = in.query("seconds");
  const std::uint64_t count = text.empty() ? usual : parse_count(text).value_or(0);
  if (count == 0) {
    refuse_profile(out, 400, R"(invalid value for "seconds" - must be a positive integer)");
    return std::nullopt;
  }
  return std::chrono::duration<std::uint64_t>(count);
}

/// Once a recording has started, its thread may write, so the header comes first.
template <std::invocable Start>
void record(const context& ctx, interval length, response_writer& out, const std::string& what, Start start) {
  result<diag::recording> recording = start();
  if (!recording) {
    refuse_profile(out, 500, "Could not enable " + what + ": " + recording.error().message());
    return;
  }
  static_cast<void>(sleep(ctx, length));
  recording->stop().value();
}

void send_cpu_profile(const context& ctx, request& in, response_writer& out) {
  if (const std::optional<interval> length = seconds_asked(in, out, 30)) {
    offer_as_file(out, "profile");
    record(ctx, *length, out, "CPU profiling", [&] { return diag::start_cpu_profile(out); });
  }
}

void send_trace(const context& ctx, request& in, response_writer& out) {
  if (const std::optional<interval> length = seconds_asked(in, out, 1)) {
    offer_as_file(out, "trace.pftrace");
    record(ctx, *length, out, "tracing", [&] { return diag::start_trace(out); });
  }
}

void send_command_line(const context& /*ctx*/, request& /*in*/, response_writer& out) {
  std::string words = io::read_all(os::open("/proc/self/cmdline").value()).value();
  if (words.ends_with('\0')) {
    words.pop_back();
  }
  static_cast<void>(out.write(words));
}

/// The addresses are joined by plus signs, in the query or in the body of a POST.
void send_symbols(const context& ctx, request& in, response_writer& out) {
  std::string_view target = in.url;
  take_until(target, '?');
  const std::string list = in.method == "POST" ? io::read_all(ctx, in.body).value() : std::string(target);
  std::string lines = "num_symbols: 1\n";  // To pprof any number but zero means that there are symbols.
  for (std::string_view rest = list; !rest.empty();) {
    const std::string_view word = without_blanks(take_until(rest, '+'));
    const std::uint64_t address =
        (word.starts_with("0x") ? parse_count(word.substr(2), 16) : parse_count(word)).value_or(0);
    // What is looked up is a return address, which comes after the instruction that it stands for.
    const std::vector<diag::frame> frames = address != 0 ? diag::frames_at(address + 1) : std::vector<diag::frame>();
    if (!frames.empty() && !frames.front().function.empty()) {
      append_count(lines += "0x", address, 16);
      lines += ' ' + frames.front().function + '\n';
    }
  }
  static_cast<void>(out.write(lines));
}

void send_metrics(const context& /*ctx*/, request& /*in*/, response_writer& out) {
  out.header.set("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  diag::write_prometheus(out).value();
}

struct pprof_page {
  std::string_view name;
  std::string_view description;
  void (*send)(const context& ctx, request& in, response_writer& out);
};

constexpr std::array<pprof_page, 5> pprof_pages{{
    {"cmdline", "The program's arguments, joined by NUL.", send_command_line},
    {"metrics", "The runtime's metrics, in Prometheus's format.", send_metrics},
    {"profile", "A CPU profile for go tool pprof, of 30 seconds or of ?seconds=N.", send_cpu_profile},
    {"symbol", "The names of the functions at addresses: ?0x1234+0x5678.", send_symbols},
    {"trace", "An execution trace for Perfetto, of one second or of ?seconds=N.", send_trace},
}};

std::string html_escaped(std::string_view text) {
  std::string escaped;
  for (const char one : text) {
    const bool is_markup = std::string_view("<>&\"'").contains(one);
    escaped += is_markup ? "&#" + std::to_string(static_cast<unsigned char>(one)) + ';' : std::string(1, one);
  }
  return escaped;
}

void send_index(const request& in, response_writer& out) {
  const std::string title = html_escaped(in.path());
  std::string page =
      "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>" + title + "</title>\n<h1>" + title + "</h1>\n<dl>\n";
  const auto list = [&](std::string_view name, std::string_view query, std::string_view description) {
    page.append("<dt><a href=\"").append(html_escaped(name)).append(query).append("\">").append(html_escaped(name));
    page.append("</a></dt><dd>").append(html_escaped(description)).append("</dd>\n");
  };
  for (const diag::profile_info& profile : diag::profiles()) {
    list(profile.name, "?debug=1", profile.description);
  }
  for (const pprof_page& other : pprof_pages) {
    list(other.name, "", other.description);
  }
  page += "</dl>\n<p><a href=\"goroutine?debug=2\">The stacks of all goroutines</a></p>\n";
  out.header.set("Content-Type", "text/html; charset=utf-8");
  static_cast<void>(out.write(page));
}

void send_profile(const context& ctx, const std::string& name, const request& in, response_writer& out) {
  const std::vector<diag::profile_info> known = diag::profiles();
  if (std::none_of(known.begin(), known.end(), [&](const diag::profile_info& one) { return one.name == name; })) {
    const bool is_heap_profile = name == "heap" || name == "allocs";
    refuse_profile(out, 404, is_heap_profile ? diag::refresh_profile(name).error().message() : "Unknown profile");
    return;
  }
  const int debug = static_cast<int>(std::min<std::uint64_t>(parse_count(in.query("debug")).value_or(0), 2));
  if (in.query("seconds").empty()) {
    if (name == "heap" && parse_count(in.query("gc")).value_or(0) > 0) {
      diag::refresh_profile(name).value();
    }
    if (debug == 0) {
      offer_as_file(out, name);
    }
    diag::write_profile(name, out, debug).value();
  } else if (const std::optional<interval> length = seconds_asked(in, out, 0); length && debug != 0) {
    refuse_profile(out, 400, "seconds and debug params are incompatible");
  } else if (length) {
    offer_as_file(out, name + "-delta");
    const result<void> written = diag::write_profile_delta(ctx, name, out, *length);
    if (!written) {
      refuse_profile(out, 500, written.error().message());
    }
  }
}

void serve_pprof(const context& ctx, request& in, response_writer& out) {
  const std::string path = in.path();
  const std::string name = path.substr(path.rfind('/') + 1);
  const auto* const page =
      std::find_if(pprof_pages.begin(), pprof_pages.end(), [&](const pprof_page& one) { return one.name == name; });
  out.header.set("X-Content-Type-Options", "nosniff");
  if (name.empty()) {
    send_index(in, out);
  } else if (page != pprof_pages.end()) {
    page->send(ctx, in, out);
  } else {
    send_profile(ctx, name, in, out);
  }
}

}  // namespace
}  // namespace detail

http::handler http::pprof() { return detail::serve_pprof; }

}  // namespace weft
