#include "http/media_types.hpp"

#include <array>
#include <utility>

#include "http/text.hpp"

namespace weft::detail {

std::string_view find_media_type(std::string_view path, const http::headers& overrides) noexcept {
  // The most common come first.
  static constexpr auto media_types = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"html", "text/html; charset=utf-8"},
      {"css", "text/css; charset=utf-8"},
      {"js", "text/javascript; charset=utf-8"},
      {"json", "application/json"},
      {"png", "image/png"},
      {"jpg", "image/jpeg"},
      {"svg", "image/svg+xml"},
      {"txt", "text/plain; charset=utf-8"},
      {"htm", "text/html; charset=utf-8"},
      {"mjs", "text/javascript; charset=utf-8"},
      {"csv", "text/csv; charset=utf-8"},
      {"md", "text/markdown; charset=utf-8"},
      {"log", "text/plain; charset=utf-8"},
      {"vtt", "text/vtt; charset=utf-8"},
      {"ics", "text/calendar; charset=utf-8"},
      {"xml", "text/xml; charset=utf-8"},
      {"xhtml", "application/xhtml+xml"},
      {"map", "application/json"},
      {"webmanifest", "application/manifest+json"},
      {"yaml", "application/yaml"},
      {"yml", "application/yaml"},
      {"wasm", "application/wasm"},
      {"pdf", "application/pdf"},
      {"zip", "application/zip"},
      {"gz", "application/gzip"},
      {"zst", "application/zstd"},
      {"xz", "application/x-xz"},
      {"tar", "application/x-tar"},
      {"jpeg", "image/jpeg"},
      {"gif", "image/gif"},
      {"webp", "image/webp"},
      {"avif", "image/avif"},
      {"bmp", "image/bmp"},
      {"ico", "image/vnd.microsoft.icon"},
      {"woff", "font/woff"},
      {"woff2", "font/woff2"},
      {"ttf", "font/ttf"},
      {"otf", "font/otf"},
      {"mp3", "audio/mpeg"},
      {"m4a", "audio/mp4"},
      {"ogg", "audio/ogg"},
      {"wav", "audio/wav"},
      {"flac", "audio/flac"},
      {"mp4", "video/mp4"},
      {"webm", "video/webm"},
      {"mov", "video/quicktime"},
  });
  const std::size_t separator = path.find_last_of("./");
  const bool has_extension = separator != std::string_view::npos && path[separator] == '.';
  const std::string_view extension = has_extension ? path.substr(separator + 1) : std::string_view();
  if (overrides.contains(extension)) {
    return overrides.get(extension);
  }
  const auto found =
      std::ranges::find_if(media_types, [&](const auto& entry) { return same_word(entry.first, extension); });
  return found != media_types.end() ? found->second : "application/octet-stream";
}

}  // namespace weft::detail
