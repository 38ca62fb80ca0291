#include "http/http2_pool.hpp"

#include <mutex>

#include "weft/chan/select.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {

http2_pool::~http2_pool() {
  for (const auto& [origin, session] : sessions_) {
    session->retire();
  }
}

void http2_pool::close_idle() {
  const std::scoped_lock lock(lock_);
  for (const auto& [origin, session] : sessions_) {
    session->retire_if_idle();
  }
}

result<http2_pool::acquired_connection> http2_pool::acquire(const context& ctx, const http_url& url,
                                                            const http::client_options& options,
                                                            const std::function<result<dialed_connection>()>& dial) {
  const std::string origin = (url.secure ? "https://" : "http://") + url.host;
  std::shared_ptr<pending_dial> own_dial;
  while (options.max_idle_per_host != 0) {
    std::unique_lock lock(lock_);
    for (auto [entry, end] = sessions_.equal_range(origin); entry != end; ++entry) {
      if (entry->second->try_reserve()) {
        return acquired_connection{.session = entry->second, .is_reused = true};
      }
    }
    if (http1_origins_.contains(origin)) {
      break;
    }
    const auto found = pending_dials_.find(origin);
    if (found == pending_dials_.end()) {
      own_dial = pending_dials_.emplace(origin, std::make_shared<pending_dial>()).first->second;
      break;
    }
    const std::shared_ptr<pending_dial> other_dial = found->second;
    lock.unlock();
    if (error failure = select(on_recv(other_dial->done, [&] { return other_dial->failure; }),
                               on_recv(ctx.done(), [&] { return ctx.error(); }))) {
      return failure;
    }
  }
  const defer end_dial{[&] {
    if (own_dial != nullptr) {
      const std::scoped_lock lock(lock_);
      pending_dials_.erase(origin);
      own_dial->done.close();
    }
  }};
  result<dialed_connection> dialed = dial();
  if (dialed) {
    return adopt(origin, std::move(*dialed), options);
  }
  if (own_dial != nullptr && !ctx.error()) {
    own_dial->failure = dialed.error();
  }
  return dialed.error();
}

http2_pool::acquired_connection http2_pool::adopt(const std::string& origin, dialed_connection connection,
                                                  const http::client_options& options) {
  const std::scoped_lock lock(lock_);
  if (!connection.is_http2) {
    if (constexpr std::size_t max_origin_count = 1024; http1_origins_.size() >= max_origin_count) {
      http1_origins_.clear();
    }
    http1_origins_.insert(origin);
    return {.session = nullptr, .http1 = std::move(connection)};
  }
  http1_origins_.erase(origin);
  auto session = std::make_shared<http2_client>(std::move(connection.transport), options);
  if (options.max_idle_per_host == 0) {
    session->retire();
  }
  go([weak = weak_from_this(), origin, session]() -> task<> {
    co_await session->run({}, {});
    if (const std::shared_ptr<http2_pool> self = weak.lock()) {
      self->remove(origin, *session);
    }
  });
  sessions_.emplace(origin, session);
  return {.session = std::move(session)};
}

void http2_pool::remove(const std::string& origin, const http2_client& session) {
  const std::scoped_lock lock(lock_);
  for (auto [entry, end] = sessions_.equal_range(origin); entry != end; ++entry) {
    if (entry->second.get() == &session) {
      sessions_.erase(entry);
      return;
    }
  }
}

}  // namespace weft::detail
