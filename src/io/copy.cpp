// `copy` and `copy_n`. A zero-copy stage stops without an error wherever the kernel moves nothing, and the buffered
// stage continues from there. So only an ordinary read decides that the input has ended.
#include <algorithm>
#include <cstdint>
#include <memory>

#include "io/descriptor_endpoint.hpp"
#include "platform/zero_copy.hpp"
#include "weft/io/transfer.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace detail {
namespace {

/// Zero instead of the error of an unsupported zero-copy call.
result<std::size_t> ignore_unsupported(result<std::size_t> count) {
  return !count && count.error() == std::errc::operation_not_supported ? result<std::size_t>(0U) : std::move(count);
}

endpoint_kind get_endpoint_kind(const descriptor_endpoint* endpoint) noexcept {
  return endpoint != nullptr ? endpoint->get_kind() : endpoint_kind::other;
}

class copy_operation {
 public:
  copy_operation(const context& ctx, const io::writer& destination, const io::reader& source, std::size_t limit)
      : ctx_(ctx),
        destination_(destination),
        source_(source),
        output_(handle_access::require_core(destination).get_endpoint()),
        input_(handle_access::require_core(source).get_endpoint()),
        limit_(limit) {}

  /// Copies until the limit or the end of the input.
  result<std::size_t> run() {
    const endpoint_kind output_kind = get_endpoint_kind(output_);
    const bool is_zero_copy = output_kind == endpoint_kind::regular_file || output_kind == endpoint_kind::stream_socket;
    const endpoint_kind input_kind = is_zero_copy ? get_endpoint_kind(input_) : endpoint_kind::other;
    error failure = input_kind == endpoint_kind::regular_file ? copy_from_file() : error();
    if (output_ == nullptr && get_endpoint_kind(input_) == endpoint_kind::regular_file) {
      const result<std::size_t> count = handle_access::core(destination_)->copy_from_file(ctx_, source_, limit_);
      failure = count.error();
      count_ = count.value_or(failure.transferred());
    }
    if (!failure) {
      failure = copy_through_buffer(input_kind == endpoint_kind::stream_socket);
    }
    return failure ? failure.with_transferred(count_) : result<std::size_t>(count_);
  }

 private:
  /// Cancellation and deadlines are checked between system calls, so each is limited to this size.
  static constexpr std::size_t max_chunk_size = std::size_t{4} << 20U;
  static constexpr std::size_t min_buffer_size = std::size_t{16} << 10U;
  static constexpr std::size_t max_buffer_size = std::size_t{256} << 10U;

  [[nodiscard]] std::size_t get_chunk_size(std::size_t max_size = max_chunk_size) const noexcept {
    return std::min(limit_ - count_, max_size);
  }

  error write_chunk(io::const_bytes data) {
    const result<std::size_t> count = destination_.write(ctx_, data);
    count_ += count ? *count : count.error().transferred();
    return count.error();
  }

  /// The buffer grows only while reads fill it, and splicing starts only once one has. So a proxy's many quiet
  /// connections cost little memory and no pipe.
  error copy_through_buffer(bool may_splice) {
    std::size_t size = get_chunk_size(min_buffer_size);
    std::unique_ptr<std::byte[]> buffer;
    while (count_ < limit_) {
      if (!buffer) {
        buffer = std::make_unique_for_overwrite<std::byte[]>(size);
      }
      const result<std::size_t> count = source_.read(ctx_, {buffer.get(), get_chunk_size(size)});
      if (!count) {
        return count.error() == errc::eof ? error() : count.error();
      }
      if (error failure = write_chunk({buffer.get(), *count})) {
        return failure;
      }
      if (*count != size || count_ == limit_) {
        continue;
      }
      if (std::exchange(may_splice, false)) {
        if (error failure = copy_from_socket({buffer.get(), size})) {
          return failure;
        }
      } else if (size < max_buffer_size) {
        size *= 4;
        buffer.reset();
      }
    }
    return {};
  }

  /// The input's turn is taken for each system call only, so the wait for the output delays no other reader.
  error copy_from_file() {
    // `blocking` would find sendfile slow, and hand the P to another thread for each call, although it is computing.
    // If it does wait for the disk, sysmon takes the P.
    const auto transfer = [this](int output_fd, int input_fd) {
      return output_->get_kind() == endpoint_kind::regular_file
                 ? blocking([&] { return platform::copy_between_files(output_fd, input_fd, get_chunk_size()); })
                 : platform::send_file(output_fd, input_fd, get_chunk_size());
    };
    error input_failure;
    const auto attempt = [&](int output_fd) {
      result<std::size_t> count = 0U;
      input_failure = input_->get_descriptor()
                          .perform(ctx_, direction::read,
                                   [&](int input_fd) -> result<void> {
                                     count = transfer(output_fd, input_fd);
                                     return {};
                                   })
                          .error();
      return ignore_unsupported(std::move(count));
    };
    while (count_ < limit_) {
      const result<std::size_t> count = output_->get_descriptor().perform(ctx_, direction::write, attempt);
      if (!count) {
        return count.error() == std::errc::io_error ? input_->describe_failure(direction::read, count.error())
                                                    : output_->describe_failure(direction::write, count.error());
      }
      if (*count == 0) {
        break;
      }
      count_ += *count;
    }
    return input_failure ? input_->describe_failure(direction::read, input_failure) : error();
  }

  error copy_from_socket(io::bytes buffer) {
    const result<platform::splice_buffer> pipe = platform::splice_buffer::open();
    descriptor& input = input_->get_descriptor();
    const auto attempt = [&](int fd) {
      result<std::size_t> count = ignore_unsupported(pipe->fill_from(fd, get_chunk_size()));
      // splice never passes TCP's urgent mark.
      const bool may_be_stuck = !count && count.error() == platform::would_block && input.has_irregular_event();
      return may_be_stuck ? result<std::size_t>(0U) : std::move(count);
    };
    while (pipe && count_ < limit_) {
      const result<std::size_t> count = input.perform(ctx_, direction::read, attempt);
      if (!count || *count == 0) {
        return count ? error() : input_->describe_failure(direction::read, count.error());
      }
      const std::size_t end_count = count_ + *count;
      if (error failure = drain_pipe(*pipe, end_count)) {
        return failure;
      }
      if (count_ < end_count) {
        return drain_pipe_through_buffer(*pipe, end_count, buffer);
      }
    }
    return {};
  }

  /// Stops before `end_count` if the output does not support splice.
  error drain_pipe(const platform::splice_buffer& pipe, std::size_t end_count) {
    const auto drain = [&](int fd) { return ignore_unsupported(pipe.drain_to(fd, end_count - count_)); };
    const bool is_file = output_->get_kind() == endpoint_kind::regular_file;
    descriptor::turn own(output_->get_descriptor(), ctx_, direction::write);
    while (count_ < end_count) {
      const result<std::size_t> count =
          own.retry([&](int fd) { return is_file ? blocking([&] { return drain(fd); }) : drain(fd); });
      if (!count || *count == 0) {
        return count ? error() : output_->describe_failure(direction::write, count.error());
      }
      count_ += *count;
    }
    return {};
  }

  error drain_pipe_through_buffer(const platform::splice_buffer& pipe, std::size_t end_count, io::bytes buffer) {
    while (count_ < end_count) {
      const result<std::size_t> count = pipe.read(buffer);
      if (error failure = count ? write_chunk(buffer.first(*count)) : count.error()) {
        return failure;
      }
    }
    return {};
  }

  const context& ctx_;
  const io::writer& destination_;
  const io::reader& source_;
  descriptor_endpoint* const output_;
  descriptor_endpoint* const input_;
  const std::size_t limit_;
  std::size_t count_ = 0;  ///< Of bytes written.
};

}  // namespace
}  // namespace detail

result<std::size_t> io::copy(const context& ctx, const writer& destination, const reader& source) {
  return detail::copy_operation(ctx, destination, source, SIZE_MAX).run();
}

result<std::size_t> io::copy_n(const context& ctx, const writer& destination, const reader& source, std::size_t count) {
  result<std::size_t> copied = detail::copy_operation(ctx, destination, source, count).run();
  if (copied && *copied < count) {
    return error(errc::unexpected_eof).with_transferred(*copied);
  }
  return copied;
}

}  // namespace weft
