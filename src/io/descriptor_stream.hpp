// Reads and writes of connections and files, for goroutines and for tasks.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <span>

#include "io/descriptor_endpoint.hpp"
#include "io/descriptor_resource.hpp"

namespace weft::detail {

/// `Base` is a `descriptor_resource`.
template <std::derived_from<stream> Base>
class descriptor_stream : public Base, public descriptor_endpoint {
 public:
  result<std::size_t> read(const context& ctx, io::bytes buffer) final {
    descriptor::turn own(this->descriptor_, ctx, direction::read);
    return this->named("read", own.retry([&](int fd) { return read_step(own, fd, buffer); }));
  }

  [[nodiscard]] bool poll_read(read_request& request, wait_stage stage) final {
    const bool is_over = this->descriptor_.poll_steps(request, stage, [&](descriptor::turn& own, int fd) {
      const result<std::size_t> count = read_step(own, fd, request.buffer);
      request.count = count.value_or(0U);
      return count ? result<bool>(true) : count.error();
    });
    if (request.failure) [[unlikely]] {
      request.failure = describe_failure(direction::read, request.failure);
    }
    return is_over;
  }

  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) override {
    descriptor::turn own(this->descriptor_, ctx, direction::write);
    for (write_progress progress{pieces};;) {
      const result<bool> is_complete = own.retry([&](int fd) { return write_step(fd, progress); });
      if (!is_complete) [[unlikely]] {
        return describe_failure(direction::write, is_complete.error().with_transferred(progress.count));
      }
      if (*is_complete) {
        return progress.count;
      }
    }
  }

  [[nodiscard]] bool poll_write(write_request& request, wait_stage stage) override {
    const bool is_over = this->descriptor_.poll_steps(
        request, stage, [&](descriptor::turn& /*own*/, int fd) { return write_step(fd, request); });
    if (request.failure) [[unlikely]] {
      request.failure = describe_failure(direction::write, request.failure.with_transferred(request.count));
    }
    return is_over;
  }

  [[nodiscard]] descriptor_endpoint* get_endpoint() noexcept final { return this; }
  [[nodiscard]] descriptor& get_descriptor() noexcept final { return this->descriptor_; }
  [[nodiscard]] error describe_failure(direction way, const error& cause) const final {
    return this->failed(way == direction::read ? "read" : "write", cause);
  }

 protected:
  using Base::Base;

  /// The most pieces that go into one system call.
  static constexpr std::size_t max_piece_count = 32;

 private:
  /// One attempt each. `buffer` is not empty, and the end of the input is `errc::eof`.
  virtual result<std::size_t> read_some(descriptor::turn& own, int fd, io::bytes buffer) = 0;
  virtual result<std::size_t> write_some(int fd, std::span<const iovec> pieces) = 0;

  result<std::size_t> read_step(descriptor::turn& own, int fd, io::bytes buffer) {
    return buffer.empty() ? result<std::size_t>(0U) : read_some(own, fd, buffer);
  }

  /// True once nothing is left. It makes the call even for no bytes, since an empty datagram is valid.
  result<bool> write_step(int fd, write_progress& progress) {
    auto& [pieces, offset, total_count] = progress;
    std::array<iovec, max_piece_count> batch;
    const std::size_t piece_count = std::min(pieces.size(), batch.size());
    std::size_t batch_size = 0;
    for (std::size_t i = 0; i < piece_count; ++i) {
      const std::span<const std::byte> rest = pieces[i].subspan(i == 0 ? offset : 0);
      batch[i] = {const_cast<std::byte*>(rest.data()), rest.size()};
      batch_size += rest.size();
    }
    const result<std::size_t> count = write_some(fd, {batch.data(), piece_count});
    if (!count || (*count == 0 && batch_size != 0)) [[unlikely]] {
      return count ? error(std::errc::io_error, "short write") : count.error();
    }
    total_count += *count;
    for (offset += *count; !pieces.empty() && offset >= pieces.front().size(); pieces = pieces.subspan(1)) {
      offset -= pieces.front().size();
    }
    return pieces.empty();
  }
};

}  // namespace weft::detail
