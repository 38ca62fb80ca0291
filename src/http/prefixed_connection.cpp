#include "http/prefixed_connection.hpp"

#include <atomic>
#include <mutex>
#include <string>

#include "weft/sync/mutex.hpp"

namespace weft::detail {
namespace {

class prefixed_connection final : public connection {
 public:
  prefixed_connection(std::string_view prefix, net::conn transport)
      : transport_(std::move(transport)), prefix_(prefix) {}

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    if (has_prefix_.load() && !ctx.error()) {
      const std::scoped_lock lock(prefix_lock_);
      if (offset_ < prefix_.size()) {
        const std::size_t count = prefix_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(), offset_);
        offset_ += count;
        if (offset_ == prefix_.size()) {
          std::string().swap(prefix_);
          has_prefix_.store(false);
        }
        return count;
      }
    }
    return transport_.read(ctx, buffer);
  }
  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) override {
    return transport_.write_gathered(ctx, pieces);
  }
  result<void> close() override {
    has_prefix_.store(false);
    return transport_.close();
  }
  result<void> await_readiness(const context& ctx, direction side) override {
    return is_prefix_ready(side) ? ctx.error() : get_core().await_readiness(ctx, side);
  }
  [[nodiscard]] bool poll_readiness(readiness_request& request, wait_stage stage) override {
    return (stage == wait_stage::begin && is_prefix_ready(request.way)) || get_core().poll_readiness(request, stage);
  }
  [[nodiscard]] bool poll_read(read_request& request, wait_stage stage) override {
    // The default calls `read`, which returns the prefix at once.
    return stage == wait_stage::begin && has_prefix_.load() ? connection::poll_read(request, stage)
                                                            : get_core().poll_read(request, stage);
  }
  [[nodiscard]] bool poll_write(write_request& request, wait_stage stage) override {
    return get_core().poll_write(request, stage);
  }

  result<void> set_deadline(direction side, time_point deadline) override {
    return get_core().set_deadline(side, deadline);
  }
  result<void> shut_down(direction side) override { return get_core().shut_down(side); }
  result<void> set_no_delay(bool enabled) override { return transport_.set_no_delay(enabled); }
  result<void> set_keep_alive(std::chrono::seconds period) override { return transport_.set_keep_alive(period); }
  result<void> set_linger(std::chrono::seconds time) override { return transport_.set_linger(time); }
  [[nodiscard]] int native_handle() const noexcept override { return get_core().native_handle(); }
  [[nodiscard]] std::string local_address() const override { return transport_.local_address(); }
  [[nodiscard]] std::string remote_address() const override { return transport_.remote_address(); }

 private:
  [[nodiscard]] connection& get_core() const noexcept { return *handle_access::core(transport_); }
  [[nodiscard]] bool is_prefix_ready(direction side) const noexcept {
    return side == direction::read && has_prefix_.load();
  }

  const net::conn transport_;
  std::atomic<bool> has_prefix_{true};
  mutex prefix_lock_;  ///< Guards `prefix_` and `offset_`.
  std::string prefix_;
  std::size_t offset_ = 0;
};

}  // namespace

net::conn prepend_input(std::string_view prefix, net::conn transport) {
  if (prefix.empty()) {
    return transport;
  }
  return handle_access::adopt<net::conn>(new prefixed_connection(prefix, std::move(transport)));
}

}  // namespace weft::detail
