#include "http/connection_pool.hpp"

#include <algorithm>
#include <mutex>

#include "platform/poller.hpp"
#include "weft/async/io.hpp"
#include "weft/async/time.hpp"
#include "weft/sched/detail/shard.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {

client_connection::client_connection(dialed_connection dialed, const http_url& url)
    : wire(std::move(dialed.transport)),
      secure(url.secure),
      host(url.host),
      forward_proxy(dialed.forward_proxy),
      is_encrypted(secure || (forward_proxy != nullptr && forward_proxy->secure)) {}

client_connection::~client_connection() {
  if (watch) {  // The watcher has a handle too, so dropping this one would not close it.
    watch->cancel();
    wire.transport().close();
  }
}

bool client_connection::is_stale() const noexcept {
  const int number = wire.transport().native_handle();
  return number >= 0 && platform::is_ready(number, {.read = true, .write = false});
}

connection_pool::connection_pool(http::client_options options)
    : options_(std::move(options)),
      offers_http2_(options_.tls.protocols.empty() || std::ranges::contains(options_.tls.protocols, std::string("h2"))),
      dialer_(options_),
      shards_(shard_count()) {}

connection_pool::~connection_pool() {
  if (sweeper_) {
    sweeper_.stop();
  }
}

std::unique_ptr<client_connection> connection_pool::take(const http_url& url) {
  const std::size_t own = shard_hint();
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    shard& one = shards_[(own + i) & (shards_.size() - 1)];
    const std::scoped_lock hold(one.lock);
    auto& by_host = one.by_host[url.secure ? 1 : 0];
    if (const auto found = by_host.find(url.host); found != by_host.end() && !found->second.empty()) {
      std::unique_ptr<client_connection> taken = std::move(found->second.back());
      found->second.pop_back();
      return taken;
    }
  }
  return nullptr;
}

std::unique_ptr<client_connection> connection_pool::take_usable(const http_url& url, reuse_policy policy) {
  constexpr duration max_unchecked_idle_time = std::chrono::milliseconds(1);
  while (std::unique_ptr<client_connection> idle = take(url)) {
    if ((policy == reuse_policy::optimistic && now() - idle->idle_since < max_unchecked_idle_time) ||
        !idle->is_stale()) {
      if (idle->watch) {
        std::exchange(idle->watch, std::nullopt)->cancel();
      }
      return idle;
    }
  }
  return nullptr;
}

result<dialed_connection> connection_pool::dial(const context& ctx, const http_url& url, connection_use use) {
  result<dialed_connection> dialed = dialer_.dial(ctx, url, use);
  if (dialed.error() == std::errc::too_many_files_open) {  // Idle connections to many hosts may have taken them all.
    close_idle();
    dialed = dialer_.dial(ctx, url, use);
  }
  return dialed;
}

result<pooled_connection> connection_pool::acquire(const context& ctx, const http_url& url, bool is_upgrade,
                                                   reuse_policy policy) {
  const bool is_prior_knowledge = !url.secure && options_.unencrypted_http2;
  if (!is_upgrade && !is_prior_knowledge && policy != reuse_policy::no_idle_http1) {
    if (std::unique_ptr<client_connection> idle = take_usable(url, policy)) {
      return pooled_connection{.http1 = std::move(idle), .is_reused = true};
    }
  }
  result<dialed_connection> dialed = dialed_connection();
  if (is_upgrade || !(url.secure ? offers_http2_ : is_prior_knowledge)) {
    dialed = dial(ctx, url, is_upgrade ? connection_use::upgrade : connection_use::http1);
  } else {
    auto acquired = http2_->acquire(ctx, url, options_, [&] { return dial(ctx, url, connection_use::http2); });
    if (acquired && acquired->session != nullptr) {
      return pooled_connection{.http2 = std::move(acquired->session), .is_reused = acquired->is_reused};
    }
    dialed = acquired ? result<dialed_connection>(std::move(acquired->http1)) : acquired.error();
  }
  if (!dialed) {
    return dialed.error();
  }
  return pooled_connection{.http1 = std::make_unique<client_connection>(std::move(*dialed), url)};
}

std::size_t connection_pool::share_of(std::size_t index) const noexcept {
  return options_.max_idle_per_host / shards_.size() + (index < options_.max_idle_per_host % shards_.size() ? 1 : 0);
}

void connection_pool::give_back(std::unique_ptr<client_connection> idle) {
  idle->idle_since = now();
  const std::size_t own = shard_hint();
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    const std::size_t index = (own + i) & (shards_.size() - 1);
    if (share_of(index) == 0) {
      continue;
    }
    std::unique_lock hold(shards_[index].lock);
    if (stack& kept = shards_[index].by_host[idle->secure ? 1 : 0][idle->host]; kept.size() < share_of(index)) {
      kept.push_back(std::move(idle));
      hold.unlock();
      schedule_sweep();
      return;
    }
  }
}

void connection_pool::schedule_sweep() {
  if (sweep_is_due_.load() || sweep_is_due_.exchange(true)) [[likely]] {
    return;
  }
  constexpr duration max_delay = std::chrono::milliseconds(250);
  const interval timeout = options_.idle_timeout;
  const std::scoped_lock lock(sweeper_lock_);
  sweeper_ =
      after_func(timeout.positive() ? std::min(timeout.length(), max_delay) : max_delay, [weak = weak_from_this()] {
        if (const std::shared_ptr<connection_pool> self = weak.lock()) {
          self->sweep();
        }
      });
}

void connection_pool::sweep() {
  // A connection that comes back after this schedules a sweep itself, and any other is seen below.
  sweep_is_due_.store(false);
  for (shard& current : shards_) {
    const std::scoped_lock lock(current.lock);
    for (host_map& by_host : current.by_host) {
      std::erase_if(by_host, [](const auto& entry) { return entry.second.empty(); });
      for (auto& [host, connections] : by_host) {
        for (const std::unique_ptr<client_connection>& idle : connections) {
          if (!idle->watch) {
            start_watcher(current, *idle);
          }
        }
      }
    }
  }
}

void connection_pool::start_watcher(shard& owner, client_connection& idle) {
  const interval timeout = options_.idle_timeout;
  idle.watch = timeout.positive() ? context().with_deadline(timeout.after(idle.idle_since)) : context().with_cancel();
  idle.wire.transport().set_read_deadline({});
  // `owner` is used only while the pool is alive.
  go([weak = weak_from_this(), &owner, ctx = *idle.watch, transport = idle.wire.transport(), secure = idle.secure,
      host = idle.host]() -> task<> {
    if ((co_await async::readable(ctx, transport)).error() == std::errc::operation_not_supported) {
      static_cast<void>(co_await async::sleep_until(ctx, never));
    }
    const std::shared_ptr<connection_pool> self = weak.lock();
    if (self == nullptr || ctx.error() == errc::canceled) {
      co_return;
    }
    std::unique_ptr<client_connection> expired;  // Closed after the lock is released.
    const std::scoped_lock lock(owner.lock);
    host_map& by_host = owner.by_host[secure ? 1 : 0];
    if (const auto entry = by_host.find(host); entry != by_host.end()) {
      stack& connections = entry->second;
      const auto found = std::ranges::find_if(connections, [&](const auto& other) { return other->watch == ctx; });
      if (found != connections.end()) {
        expired = std::move(*found);
        connections.erase(found);
      }
      if (connections.empty()) {
        by_host.erase(entry);
      }
    }
  });
}

void connection_pool::close_idle() {
  for (shard& current : shards_) {
    std::array<host_map, 2> closed;  // Closed after the lock is released.
    const std::scoped_lock lock(current.lock);
    closed.swap(current.by_host);
  }
  http2_->close_idle();
}

}  // namespace weft::detail
