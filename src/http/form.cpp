#include "weft/http/form.hpp"

#include <cstdlib>
#include <format>
#include <memory>

#include "http/parameters.hpp"
#include "http/text.hpp"
#include "http/url.hpp"
#include "platform/descriptor.hpp"
#include "weft/http/multipart.hpp"
#include "weft/io/transfer.hpp"
#include "weft/os/file.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace detail {
namespace {

/// Reads `size` bytes at `offset`, and leaves the file's position unchanged. It converts to an `io::reader`.
struct file_section {
  result<std::size_t> read(const context& ctx, std::span<std::byte> buffer) {
    if (size == 0) {
      return errc::eof;
    }
    const result<std::size_t> count = file.read_at(ctx, buffer.first(std::min<std::uint64_t>(buffer.size(), size)),
                                                   static_cast<std::int64_t>(offset));
    if (count.error() == errc::eof) {
      return error(errc::unexpected_eof, "read " + file.name() + ": the file was truncated");
    }
    offset += count.value_or(0U);
    size -= count.value_or(0U);
    return count;
  }

  os::file file;
  std::uint64_t offset;
  std::uint64_t size;
};

/// The file is unlinked at once, so its storage is freed with the last handle, even after a crash.
result<os::file> create_temporary_file(std::string directory) {
  if (directory.empty()) {
    const char* const setting = std::getenv("TMPDIR");
    directory = setting != nullptr && *setting != '\0' ? setting : P_tmpdir;
  }
  return blocking([&]() -> result<os::file> {
    std::string path = directory + "/weft-upload-XXXXXX";
    const result<std::size_t> fd = platform::posix_call([&] { return ::mkostemp(path.data(), O_CLOEXEC); });
    if (!fd) {
      return error(fd.error().code(), "create a temporary file in " + directory + ": " + fd.error().message());
    }
    ::unlink(path.c_str());
    return os::adopt(static_cast<int>(*fd), path);
  });
}

}  // namespace

class form_parser {
 public:
  form_parser(const context& ctx, const http::form_options& options) noexcept : ctx_(ctx), options_(options) {}

  result<http::form> parse(const http::request& in) && {
    const std::string type = parse_parameterized_value(in.header.get("Content-Type")).value;
    result<void> parsed;
    if (type == "multipart/form-data") {
      parsed = parse_multipart(http::multipart_reader(in));
    } else if (type == "application/x-www-form-urlencoded" && in.body) {
      parsed = parse_urlencoded(in.body);
    } else if (!type.empty() && in.method != "GET" && in.method != "HEAD") {
      parsed =
          error(std::errc::not_supported,
                "Content-Type is \"" + type + "\", expected application/x-www-form-urlencoded or multipart/form-data");
    }
    if (!parsed) {
      return parsed.error();
    }
    std::ranges::move(in.query(), std::back_inserter(form_.fields_));
    return std::move(form_);
  }

 private:
  result<void> count_field() {
    if (++field_count_ > options_.max_field_count) {
      return error(errc::too_long,
                   std::format("the form has more than {} fields (max_field_count)", options_.max_field_count));
    }
    return {};
  }

  result<void> count_text(std::size_t size) {
    if ((text_size_ += size) > options_.max_text_size) {
      return error(errc::too_long,
                   std::format("the form has more than {} bytes of text (max_text_size)", options_.max_text_size));
    }
    return {};
  }

  result<std::string> read_text(const io::reader& source) {
    std::string text;
    const std::size_t limit = options_.max_text_size - text_size_;
    const error failure = io::read_all_into(ctx_, source, text, limit).error();
    const result<void> counted = count_text(text.size());
    if (!counted || failure) {
      return counted ? failure : counted.error();
    }
    return text;
  }

  result<void> parse_urlencoded(const io::reader& body) {
    const result<std::string> text = read_text(body);
    if (!text) {
      return text.error();
    }
    for (std::string_view rest = *text; !rest.empty();) {
      if (const result<void> counted = take_until(rest, '&').empty() ? result<void>() : count_field(); !counted) {
        return counted;
      }
    }
    form_.fields_ = parse_query(*text);
    return {};
  }

  result<void> parse_multipart(const http::multipart_reader& parts) {
    for (;;) {
      result<http::form_part> part = parts.next(ctx_);
      if (!part) {
        return part.error() == errc::eof ? error() : part.error();
      }
      result<void> status = count_field();
      if (status) {
        status = count_text(part->name.size() + part->filename.size() + part->content_type.size());
      }
      if (status && !part->name.empty()) {
        status = part->filename.empty() ? store_value(*part) : store_file(*part);
      }
      if (!status) {
        return status;
      }
    }
  }

  result<void> store_value(http::form_part& part) {
    result<std::string> text = read_text(part.body);
    if (text) {
      form_.fields_.push_back({std::move(part.name), std::move(*text)});
    }
    return text.error();
  }

  result<void> store_file(http::form_part& part) {
    http::form_file metadata{.filename = part.filename, .content_type = part.content_type, .body = {}};
    std::string contents;
    const std::size_t limit = options_.max_memory_size - memory_size_;
    const error failure = io::read_all_into(ctx_, part.body, contents, limit).error();
    std::function<io::reader()> open_body;
    if (contents.size() > limit) {
      const result<file_section> section = write_temporary_file(contents, part.body);
      if (!section) {
        return section.error();
      }
      metadata.size = section->size;
      open_body = [section = *section] { return io::reader(file_section(section)); };
    } else if (failure) {
      return failure;
    } else {
      metadata.size = contents.size();
      memory_size_ += contents.size();
      open_body = [contents = std::move(contents)] { return io::reader(contents); };
    }
    form_.files_.push_back({std::move(part.name), [metadata, open_body = std::move(open_body)] {
                              http::form_file file = metadata;
                              file.body = open_body();
                              return file;
                            }});
    return {};
  }

  /// Appends `prefix` and then the rest of `source` to the temporary file.
  result<file_section> write_temporary_file(const std::string& prefix, const io::reader& source) {
    if (!temporary_file_) {
      result<os::file> created = create_temporary_file(options_.temporary_directory);
      if (!created) {
        return created.error();
      }
      temporary_file_ = std::move(*created);
    }
    const result<std::size_t> written = temporary_file_.write(ctx_, prefix);
    const result<std::size_t> copied = written ? io::copy(ctx_, temporary_file_, source) : written;
    if (!copied) {
      return copied.error();
    }
    const std::uint64_t size = *written + *copied;
    return file_section{temporary_file_, std::exchange(temporary_file_size_, temporary_file_size_ + size), size};
  }

  const context& ctx_;
  const http::form_options& options_;
  http::form form_;
  std::size_t field_count_ = 0;
  std::size_t text_size_ = 0;
  std::size_t memory_size_ = 0;
  os::file temporary_file_;
  std::uint64_t temporary_file_size_ = 0;
};

}  // namespace detail

namespace http {

std::string form::value(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &field::name);
  return found != fields_.end() ? found->value : std::string();
}

std::vector<std::string> form::values(std::string_view name) const {
  std::vector<std::string> matches;
  for (const field& entry : fields_) {
    if (entry.name == name) {
      matches.push_back(entry.value);
    }
  }
  return matches;
}

result<form_file> form::file(std::string_view name) const {
  const auto found = std::ranges::find(files_, name, &stored_file::name);
  if (found == files_.end()) {
    return error(std::errc::no_such_file_or_directory, "the form has no file named \"" + std::string(name) + '"');
  }
  return found->open();
}

std::vector<form_file> form::files(std::string_view name) const {
  std::vector<form_file> matches;
  for (const stored_file& entry : files_) {
    if (entry.name == name) {
      matches.push_back(entry.open());
    }
  }
  return matches;
}

result<form> parse_form(const context& ctx, const request& in, const form_options& options) {
  return detail::form_parser(ctx, options).parse(in);
}

}  // namespace http
}  // namespace weft
