#include "weft/synctest/network.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <mutex>

#include "io/interruption.hpp"
#include "weft/chan/select.hpp"
#include "weft/sync/mutex.hpp"

namespace weft {
namespace detail {
namespace {

/// A lock, and a wait for any change under it that a context or a deadline can end.
class monitor {
 public:
  using guard = std::unique_lock<mutex>;

  [[nodiscard]] guard enter() noexcept { return guard(lock_); }

  void announce_change() {
    if (changed_ != nullptr) {
      std::exchange(changed_, nullptr).close();
    }
  }

  /// `deadline` is under the lock, and may move meanwhile.
  template <std::predicate Ready>
  [[nodiscard]] error await(guard& held, const context& ctx, const bool& closed, const time_point& deadline,
                            Ready ready) {
    for (;;) {
      if (error failure = check_interruption(closed, ctx, deadline)) {
        return failure;
      }
      if (ready()) {
        return {};
      }
      await_change(held, ctx, deadline);
    }
  }

 private:
  void await_change(guard& held, const context& ctx, time_point deadline) {
    if (changed_ == nullptr) {
      changed_ = chan<void>();
    }
    auto change = on_recv(receiver<void>(changed_), [] {});
    held.unlock();
    if (deadline == never) {
      select(change, on_recv(ctx.done(), [] {}));
    } else {
      select(change, on_recv(ctx.done(), [] {}), on_deadline(deadline, [] {}));
    }
    held.lock();
  }

  mutex lock_;
  chan<void> changed_ = nullptr;
};

/// One direction of a connection.
struct lane {
  std::deque<std::byte> bytes;
  bool write_is_shut = false;
  bool read_is_shut = false;
  bool has_writer = false;  ///< Writes take turns.
};

struct wire : monitor {
  std::size_t capacity = 0;
  std::array<lane, 2> lanes;
};

class memory_connection final : public connection {
 public:
  memory_connection(std::shared_ptr<wire> shared, std::size_t side) noexcept
      : wire_(std::move(shared)), side_(side), in_(wire_->lanes[side]), out_(wire_->lanes[1 - side]) {}

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    const std::span<std::byte> room = buffer;
    monitor::guard held = wire_->enter();
    if (error failed = await(held, ctx, direction::read, [&] { return room.empty() || can_read(); })) {
      return failed;
    }
    if (!room.empty() && in_.bytes.empty()) {
      return errc::eof;
    }
    const auto end = in_.bytes.begin() + std::min(std::ssize(room), std::ssize(in_.bytes));
    const auto count = static_cast<std::size_t>(std::copy(in_.bytes.begin(), end, room.begin()) - room.begin());
    in_.bytes.erase(in_.bytes.begin(), end);
    wire_->announce_change();
    return count;
  }

  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) override {
    monitor::guard held = wire_->enter();
    if (error failed = await(held, ctx, direction::write, [&] { return !out_.has_writer; })) {
      return failed;
    }
    out_.has_writer = true;
    const defer end_turn{[&] {
      out_.has_writer = false;
      wire_->announce_change();
    }};
    std::size_t total = 0;
    for (std::span<const std::byte> rest : pieces) {
      while (!rest.empty()) {
        const error failed = await(held, ctx, direction::write, [&] { return can_write(); });
        if (failed || is_broken()) {
          return (failed ? failed : std::errc::broken_pipe).with_transferred(total);
        }
        const auto part = rest.first(std::min(rest.size(), wire_->capacity - out_.bytes.size()));
        out_.bytes.insert(out_.bytes.end(), part.begin(), part.end());
        total += part.size();
        rest = rest.subspan(part.size());
        wire_->announce_change();
      }
    }
    return total;
  }

  result<void> await_readiness(const context& ctx, direction way) override {
    monitor::guard held = wire_->enter();
    return await(held, ctx, way, [&] { return way == direction::read ? can_read() : can_write(); });
  }

  result<void> close() override {
    return change([&] {
      closed_ = true;
      shut(direction::read);
      shut(direction::write);
    });
  }

  result<void> shut_down(direction way) override {
    return change([&] { shut(way); });
  }

  result<void> set_deadline(direction way, time_point deadline) override {
    return change([&] { deadlines_[static_cast<std::size_t>(way)] = deadline; });
  }

  [[nodiscard]] std::string local_address() const override { return addresses[side_]; }
  [[nodiscard]] std::string remote_address() const override { return addresses[1 - side_]; }
  result<void> set_no_delay(bool /*enabled*/) override { return check_open(); }
  result<void> set_keep_alive(std::chrono::seconds /*period*/) override { return check_open(); }
  result<void> set_linger(std::chrono::seconds /*time*/) override { return check_open(); }

  static constexpr std::array<const char*, 2> addresses{"memory:2", "memory:1"};

 private:
  ~memory_connection() override { static_cast<void>(close()); }

  [[nodiscard]] bool can_read() const noexcept { return !in_.bytes.empty() || in_.write_is_shut || in_.read_is_shut; }
  [[nodiscard]] bool is_broken() const noexcept { return out_.write_is_shut || out_.read_is_shut; }
  [[nodiscard]] bool can_write() const noexcept { return out_.bytes.size() < wire_->capacity || is_broken(); }

  void shut(direction way) noexcept { (way == direction::read ? in_.read_is_shut : out_.write_is_shut) = true; }

  template <std::predicate Ready>
  [[nodiscard]] error await(monitor::guard& held, const context& ctx, direction way, Ready ready) {
    return wire_->await(held, ctx, closed_, deadlines_[static_cast<std::size_t>(way)], ready);
  }

  template <std::invocable Change>
  result<void> change(Change make) {
    const monitor::guard held = wire_->enter();
    if (closed_) {
      return errc::closed;
    }
    make();
    wire_->announce_change();
    return {};
  }

  result<void> check_open() {
    return change([] {});
  }

  const std::shared_ptr<wire> wire_;  // Its lock guards all that changes.
  const std::size_t side_;
  lane& in_;
  lane& out_;
  bool closed_ = false;
  std::array<time_point, 2> deadlines_{never, never};
};

class memory_acceptor final : public acceptor {
 public:
  explicit memory_acceptor(const synctest::connection_options& options) noexcept : options_(options) {}

  result<net::conn> connect() {
    auto [client, server] = synctest::connection_pair(options_);
    const monitor::guard held = monitor_.enter();
    if (closed_) {
      return std::errc::connection_refused;
    }
    backlog_.push_back(std::move(server));
    monitor_.announce_change();
    return std::move(client);
  }

  result<net::conn> accept(const context& ctx) override {
    monitor::guard held = monitor_.enter();
    if (error failed = await_connection(held, ctx)) {
      return failed;
    }
    net::conn oldest = std::move(backlog_.front());
    backlog_.pop_front();
    return oldest;
  }

  result<void> await_readiness(const context& ctx, direction /*way*/) override {
    monitor::guard held = monitor_.enter();
    return await_connection(held, ctx);
  }

  result<void> close() override {
    const monitor::guard held = monitor_.enter();
    backlog_.clear();
    monitor_.announce_change();
    return std::exchange(closed_, true) ? errc::closed : error();
  }

  result<void> set_deadline(direction way, time_point deadline) override {
    const monitor::guard held = monitor_.enter();
    deadline_ = way == direction::read ? deadline : deadline_;
    monitor_.announce_change();
    return closed_ ? errc::closed : error();
  }

  [[nodiscard]] std::string address() const override { return memory_connection::addresses[1]; }

 private:
  [[nodiscard]] error await_connection(monitor::guard& held, const context& ctx) {
    return monitor_.await(held, ctx, closed_, deadline_, [this] { return !backlog_.empty(); });
  }

  const synctest::connection_options options_;
  monitor monitor_;  // Guards all that follows.
  std::deque<net::conn> backlog_;
  time_point deadline_ = never;
  bool closed_ = false;
};

const synctest::connection_options& checked(const synctest::connection_options& options) {
  if (options.buffer == 0) {
    throw_panic("synctest: a connection needs a buffer of at least one byte");
  }
  return options;
}

}  // namespace
}  // namespace detail

using detail::handle_access;

synctest::connection_ends synctest::connection_pair(const connection_options& options) {
  const auto shared = std::make_shared<detail::wire>();
  shared->capacity = detail::checked(options).buffer;
  const auto end = [&](std::size_t side) {
    return handle_access::adopt<net::conn>(new detail::memory_connection(shared, side));
  };
  return {end(0), end(1)};
}

net::listener synctest::listen(const connection_options& options) {
  return handle_access::adopt<net::listener>(new detail::memory_acceptor(detail::checked(options)));
}

result<net::conn> synctest::dial(const net::listener& listener) {
  auto* const target = dynamic_cast<detail::memory_acceptor*>(handle_access::core(listener));
  if (target == nullptr) {
    return error(std::errc::invalid_argument, "synctest::dial needs a listener from synctest::listen");
  }
  return target->connect();
}

}  // namespace weft
