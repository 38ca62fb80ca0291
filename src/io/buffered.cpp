#include "weft/io/buffered.hpp"

#include <algorithm>
#include <exception>
#include <format>
#include <memory>
#include <string_view>
#include <vector>

#include "io/descriptor_endpoint.hpp"

namespace weft {
namespace detail {
namespace {

class read_buffer final : public stream {
 public:
  read_buffer(io::reader source, std::size_t size) : source_(std::move(source)), usual_size_(std::max(size, tiny)) {}

  [[nodiscard]] std::string_view unread() const noexcept { return {memory_.get() + begin_, end_ - begin_}; }

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    if (unread().empty() && !buffer.empty()) {
      if (buffer.size() >= usual_size_) {
        return source_.read(ctx, buffer);
      }
      if (error failure = fill(ctx)) {
        return failure;
      }
    }
    const std::size_t count = unread().copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    begin_ += count;
    return count;
  }

  result<std::string> read_line(const context& ctx, std::size_t max) {
    for (std::size_t searched = 0;;) {
      const std::size_t feed = unread().find('\n', searched);
      searched = unread().size();
      std::string_view line = unread().substr(0, feed);
      line.remove_suffix(line.ends_with('\r') ? 1 : 0);
      if (line.size() > max) {
        return error(errc::too_long, std::format("line is longer than {} bytes", max));
      }
      if (feed != std::string_view::npos) {
        return take(line.size(), feed + 1);
      }
      if (error failure = fill(ctx)) {
        return failure == errc::eof && searched != 0 ? result<std::string>(take(line.size(), searched)) : failure;
      }
    }
  }

  result<void> skip_line(const context& ctx) {
    for (bool skipped = false;;) {
      if (const std::size_t feed = unread().find('\n'); feed != std::string_view::npos) {
        begin_ += feed + 1;
        return {};
      }
      skipped = std::exchange(begin_, end_) != end_ || skipped;
      if (error failure = fill(ctx)) {
        return failure == errc::eof && skipped ? error() : failure;
      }
    }
  }

 private:
  static constexpr std::size_t tiny = 16;

  std::string take(std::size_t length, std::size_t consumed) {
    std::string line(unread().substr(0, length));
    begin_ += consumed;
    return line;
  }

  /// Reads once. The buffer doubles while one line fills it, and shrinks again afterwards.
  error fill(const context& ctx) {
    const std::string_view kept = unread();
    if (begin_ != 0 || end_ == size_) {
      const std::size_t size = kept.size() < usual_size_ ? usual_size_ : 2 * kept.size();
      auto resized = size != size_ ? std::make_unique_for_overwrite<char[]>(size) : nullptr;
      std::ranges::copy(kept, (resized ? resized : memory_).get());
      if (resized) {
        memory_ = std::move(resized);
        size_ = size;
      }
      begin_ = 0;
      end_ = kept.size();
    }
    const result<std::size_t> got = source_.read(ctx, {memory_.get() + end_, size_ - end_});
    end_ += got.value_or(0U);
    return got.error();
  }

  const io::reader source_;
  const std::size_t usual_size_;
  std::unique_ptr<char[]> memory_;
  std::size_t size_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

class write_buffer final : public stream {
 public:
  write_buffer(io::writer destination, std::size_t size) : destination_(std::move(destination)), size_(size) {}

  ~write_buffer() override {
    if (flush_failed_ || gap_) {  // The caller has received that error.
      return;
    }
    error cause;
    static_cast<void>(recover([&] { cause = flush({}).error(); }));
    if (cause && writes_to_file() && std::uncaught_exceptions() <= uncaught_exception_count_) {
      const std::string message = "buffered_writer: unchecked flush of the last handle failed: " + cause.message();
      die_of_panic(std::make_exception_ptr(failure(error(cause.code(), message))));
    }
  }

  [[nodiscard]] std::size_t buffered() const noexcept { return pending_.size(); }

  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) override {
    if (gap_) {
      return gap_;
    }
    flush_failed_ = false;
    std::size_t total = 0;
    for (const io::const_bytes piece : pieces) {
      if (piece.size() <= size_ - pending_.size()) {
        pending_.reserve(size_);
        pending_.insert(pending_.end(), piece.begin(), piece.end());
      } else if (const error failure = send(ctx, piece)) {
        gap_ = failure.with_transferred(0);
        return failure.with_transferred(total + failure.transferred());
      }
      total += piece.size();
    }
    return total;
  }

  result<void> flush(const context& ctx) {
    const error failure = gap_ || pending_.empty() ? gap_ : send(ctx, {});
    flush_failed_ = static_cast<bool>(failure);
    return failure;
  }

 private:
  /// A connection or a pipe has a peer that notices the loss, or that has stopped reading.
  [[nodiscard]] bool writes_to_file() const noexcept {
    stream* const target = handle_access::core(destination_);
    if (const auto* const inner = dynamic_cast<const write_buffer*>(target)) {
      return inner->writes_to_file();
    }
    const descriptor_endpoint* const endpoint = target->get_endpoint();
    return endpoint != nullptr &&
           (endpoint->get_kind() == endpoint_kind::regular_file || endpoint->get_kind() == endpoint_kind::device);
  }

  /// Writes what is pending and then `extra`, in one call. A failure counts only the bytes of `extra`.
  error send(const context& ctx, io::const_bytes extra) {
    const result<std::size_t> written = destination_.write_gathered(ctx, {pending_, extra});
    const std::size_t count = written.value_or(written.error().transferred());
    const std::size_t of_pending = std::min(count, pending_.size());
    pending_.erase(pending_.begin(), pending_.begin() + static_cast<std::ptrdiff_t>(of_pending));
    return written.error().with_transferred(count - of_pending);
  }

  const io::writer destination_;
  const std::size_t size_;
  std::vector<std::byte> pending_;
  error gap_;
  bool flush_failed_ = false;
  const int uncaught_exception_count_ = std::uncaught_exceptions();
};

}  // namespace
}  // namespace detail

namespace io {

using detail::read_buffer;
using detail::write_buffer;

buffered_reader::buffered_reader(reader source, std::size_t buffer_size) {
  core_ = detail::ref<detail::stream>(new read_buffer(std::move(source), buffer_size));
}

result<std::string> buffered_reader::read_line(const context& ctx, std::size_t max) const {
  return static_cast<read_buffer&>(core()).read_line(ctx, max);
}

result<void> buffered_reader::skip_line(const context& ctx) const {
  return static_cast<read_buffer&>(core()).skip_line(ctx);
}

std::size_t buffered_reader::buffered() const { return static_cast<read_buffer&>(core()).unread().size(); }

buffered_writer::buffered_writer(writer destination, std::size_t buffer_size) {
  core_ = detail::ref<detail::stream>(new write_buffer(std::move(destination), buffer_size));
}

result<void> buffered_writer::flush(const context& ctx) const { return static_cast<write_buffer&>(core()).flush(ctx); }

std::size_t buffered_writer::buffered() const { return static_cast<write_buffer&>(core()).buffered(); }

}  // namespace io
}  // namespace weft
