#include "weft/http/file_server.hpp"

#include <dirent.h>

#include <memory>

#include "http/confined_path.hpp"
#include "http/file_response.hpp"
#include "http/media_types.hpp"
#include "http/text.hpp"
#include "http/url.hpp"
#include "weft/http/url.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace detail {
namespace {

struct served_file {
  [[nodiscard]] bool is_directory() const noexcept { return S_ISDIR(status.st_mode); }

  platform::owned_descriptor descriptor;
  struct stat status = {};
};

/// Devices, sockets and FIFOs count as missing. It blocks the thread.
result<served_file> read_file_status(result<platform::owned_descriptor> opened) {
  if (!opened) {
    return opened.error();
  }
  served_file file{std::move(*opened)};
  if (const auto done = platform::posix_call([&] { return ::fstat(file.descriptor.get(), &file.status); }); !done) {
    return done.error();
  }
  if (!S_ISREG(file.status.st_mode) && !file.is_directory()) {
    return std::errc::no_such_file_or_directory;
  }
  return file;
}

void send_open_error(http::response_writer& out, const error& failure) {
  constexpr std::array not_found_codes{std::errc::no_such_file_or_directory, std::errc::not_a_directory,
                                       std::errc::cross_device_link,         std::errc::too_many_symbolic_link_levels,
                                       std::errc::filename_too_long,         std::errc::no_such_device_or_address};
  if (std::ranges::any_of(not_found_codes, [&](std::errc code) { return failure == code; })) {
    http::send_error(out, 404);
  } else if (failure == std::errc::permission_denied) {
    http::send_error(out, 403);
  } else {
    http::send_error(out, 500, failure.message());
  }
}

void send_served_file(const context& ctx, const http::request& in, http::response_writer& out, served_file file,
                      std::string name, const http::headers& media_types) {
  const std::string_view media_type = find_media_type(name, media_types);
  send_file_response(ctx, in, out, os::adopt(file.descriptor.release(), std::move(name)).value(), file.status,
                     media_type);
}

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    const std::size_t index = std::string_view("&<>\"'").find(byte);
    constexpr std::array<std::string_view, 5> entities{"&amp;", "&lt;", "&gt;", "&#34;", "&#39;"};
    escaped += index < entities.size() ? entities[index] : std::string_view(&byte, 1);
  }
  return escaped;
}

class directory_handler {
 public:
  directory_handler(std::string root, http::file_server_options options)
      : root_(std::move(root)), options_(std::move(options)) {}

  void operator()(const context& ctx, http::request& in, http::response_writer& out) const {
    if (in.method != "GET" && in.method != "HEAD") {
      out.header.set("Allow", "GET, HEAD");
      return http::send_error(out, 405);
    }
    const bool has_wildcard = std::ranges::contains(in.params, "path", &http::field::name);
    std::string path = has_wildcard ? in.param("path") : in.path();
    result<served_file> file = open_path(path);
    if (!file) {
      return send_open_error(out, file.error());
    }
    if (!file->is_directory()) {
      return send_served_file(ctx, in, out, std::move(*file), std::move(path), options_.media_types);
    }
    // The location is relative, so that it stays correct behind a prefix and can name no other host.
    if (const auto [target, query] = split_target(in.url); !target.ends_with('/')) {
      std::string location = "./" + std::string(target.substr(target.rfind('/') + 1)) + '/';
      return http::redirect(out, location.append(query.empty() ? "" : "?").append(query), 301);
    }
    path += '/' + options_.index_file;
    if (result<served_file> index = open_path(path); index && !index->is_directory()) {
      send_served_file(ctx, in, out, std::move(*index), std::move(path), options_.media_types);
    } else if (!index && index.error() != std::errc::no_such_file_or_directory) {
      send_open_error(out, index.error());
    } else {
      send_listing(out, std::move(*file));
    }
  }

 private:
  [[nodiscard]] bool is_hidden(std::string_view name) const noexcept {
    return name == ".." || (name.starts_with('.') && name != "." && name != ".well-known" && !options_.serve_dotfiles);
  }

  /// The root is opened for each request, so a deployment may replace the directory.
  result<served_file> open_path(std::string_view path) const {
    for (std::string_view rest = path; !rest.empty();) {
      if (is_hidden(take_until(rest, '/'))) {
        return std::errc::no_such_file_or_directory;
      }
    }
    return blocking([&]() -> result<served_file> {
      const auto root = platform::posix_open([&] { return ::open(root_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC); });
      if (!root) {
        return error("file_server cannot open its directory: " + root.error().message());
      }
      return read_file_status(open_beneath(root->get(), path));
    });
  }

  /// The visible names. Those of directories end in a slash. It blocks the thread.
  result<std::vector<std::string>> read_names(platform::owned_descriptor directory) const {
    const std::unique_ptr<DIR, decltype([](DIR* open) { ::closedir(open); })> entries(::fdopendir(directory.get()));
    if (entries == nullptr) {
      return static_cast<std::errc>(errno);
    }
    static_cast<void>(directory.release());
    for (std::vector<std::string> names;;) {
      errno = 0;
      const dirent* const entry = ::readdir(entries.get());
      if (entry == nullptr) {
        return errno == 0 ? result<std::vector<std::string>>(std::move(names)) : static_cast<std::errc>(errno);
      }
      if (const std::string name = entry->d_name; name != "." && !is_hidden(name)) {
        names.push_back(entry->d_type == DT_DIR ? name + '/' : name);
      }
    }
  }

  void send_listing(http::response_writer& out, served_file directory) const {
    if (!options_.list_directories) {
      return http::send_error(out, 404);
    }
    result<std::vector<std::string>> names = blocking([&] { return read_names(std::move(directory.descriptor)); });
    if (!names) {
      return send_open_error(out, names.error());
    }
    std::ranges::sort(*names);
    std::string page = "<!doctype html>\n<meta name=\"viewport\" content=\"width=device-width\">\n<pre>\n";
    for (const std::string& name : *names) {
      const std::string link = http::escape(name.substr(0, name.find('/'))) + (name.ends_with('/') ? "/" : "");
      page += "<a href=\"" + link + "\">" + escape_html(name) + "</a>\n";
    }
    out.header.set("Content-Type", "text/html; charset=utf-8");
    static_cast<void>(out.write(page += "</pre>\n"));
  }

  std::string root_;
  http::file_server_options options_;
};

}  // namespace
}  // namespace detail

namespace http {

handler file_server(detail::path_view directory, file_server_options options) {
  return detail::directory_handler(std::string(directory), std::move(options));
}

void serve_file(const context& ctx, const request& in, response_writer& out, detail::path_view path) {
  std::string name(path);
  const auto open_file = [&] { return ::open(name.c_str(), detail::served_file_flags); };
  result<detail::served_file> file =
      name.contains('\0') ? std::errc::no_such_file_or_directory
                          : blocking([&] { return detail::read_file_status(detail::platform::posix_open(open_file)); });
  if (!file || file->is_directory()) {
    return detail::send_open_error(out, file ? std::errc::no_such_file_or_directory : file.error());
  }
  detail::send_served_file(ctx, in, out, std::move(*file), std::move(name), {});
}

}  // namespace http
}  // namespace weft
