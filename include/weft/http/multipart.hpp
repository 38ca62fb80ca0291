#pragma once

#include <memory>
#include <string>

#include "weft/http/message.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class multipart_parser;

}  // namespace detail

namespace http {

/// One part of a multipart body.
struct form_part {
  std::string name;          ///< From `Content-Disposition`.
  std::string filename;      ///< Without directories, and never "." or "..". Empty unless the part is a file.
  std::string content_type;  ///< As the client sent it. It may be empty.
  headers header;
  /// Valid until the next call of `next`. Input that ends before the part does is `errc::unexpected_eof`.
  io::reader body;
};

/// Streams the parts of a `multipart/*` request in constant memory. Only one goroutine at a time may use the reader
/// and its parts.
class multipart_reader {
 public:
  explicit multipart_reader(const request& in);

  /// Skips the rest of the current part, and waits for the header of the next. After the last part the error is
  /// `errc::eof`. Malformed input is `std::errc::bad_message`, a part header over 16 KiB is `errc::too_long`, and a
  /// request that is not multipart is `std::errc::not_supported`.
  result<form_part> next(const context& ctx = {}) const;

 private:
  std::shared_ptr<detail::multipart_parser> parser_;
};

}  // namespace http
}  // namespace weft

#pragma GCC visibility pop
