#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/http/message.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class form_parser;

}  // namespace detail

namespace http {

/// A form past one of the first two limits is `errc::too_long`. `server_options::max_body_size` limits its files.
struct form_options {
  /// The total size of the names and the values, apart from the contents of files.
  std::size_t max_text_size = std::size_t{10} << 20U;
  /// The number of values and files in the body.
  std::size_t max_field_count = 1000;
  /// The total size of the files that stay in memory. The others go to one temporary file, which has no name.
  std::size_t max_memory_size = std::size_t{1} << 20U;
  /// By default `$TMPDIR`, or else `/tmp`.
  std::string temporary_directory = {};
};

/// An uploaded file. It may outlive the form and the handler.
struct form_file {
  std::string filename;      ///< Without directories, and never empty, "." or "..".
  std::string content_type;  ///< As the client sent it. It may be empty.
  std::uint64_t size = 0;
  io::reader body;
};

/// The values and the files of a submitted form. Names are case-sensitive.
class form {
 public:
  /// The first value with this name, or an empty string.
  [[nodiscard]] std::string value(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> values(std::string_view name) const;
  /// All values: those of the body, then those of the URL's query.
  [[nodiscard]] const std::vector<field>& fields() const noexcept { return fields_; }

  /// The first file with this name, or `std::errc::no_such_file_or_directory`. Each call returns a new reader.
  result<form_file> file(std::string_view name) const;
  [[nodiscard]] std::vector<form_file> files(std::string_view name) const;

 private:
  friend detail::form_parser;

  struct stored_file {
    std::string name;
    std::function<form_file()> open;
  };

  std::vector<field> fields_;
  std::vector<stored_file> files_;
};

/// Reads the whole body of an `application/x-www-form-urlencoded` or `multipart/form-data` request. A request with no
/// `Content-Type` has only its query; another type is `std::errc::not_supported`. See `multipart_reader` for the rest.
result<form> parse_form(const context& ctx, const request& in, const form_options& options = {});
inline result<form> parse_form(const request& in, const form_options& options = {}) {
  return parse_form({}, in, options);
}

}  // namespace http
}  // namespace weft

#pragma GCC visibility pop
