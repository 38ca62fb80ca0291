#include "platform/poller.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>

#include "platform/linux/system_call.hpp"
#include "platform/thread.hpp"

namespace weft::detail::platform {
namespace {

result<void> keep_descriptor(owned_descriptor& place, result<owned_descriptor> opened) {
  if (opened) {
    place = std::move(*opened);
  }
  return opened.error();
}

result<void> change_interest(int queue, int operation, int fd, std::uint32_t events, int reported_fd) noexcept {
  epoll_event request{};
  request.events = EPOLLET | events;
  request.data.fd = reported_fd;
  const long outcome = system_call(SYS_epoll_ctl, queue, operation, fd, &request);
  return outcome < 0 ? error(static_cast<std::errc>(-outcome)) : error();
}

long poll_until(std::span<pollfd> polled, time_point deadline) noexcept {
  const bool is_timed = deadline != never && deadline != time_point();
  timespec limit = to_timespec(is_timed ? std::max(deadline - real_now(), duration::zero()) : duration::zero());
  return system_call(SYS_ppoll, polled.data(), polled.size(), deadline == never ? nullptr : &limit, nullptr, 0);
}

}  // namespace

result<void> event_queue::open() {
  static_assert(sizeof(epoll_event) <= largest_event);
  return keep_descriptor(queue_, posix_open([] { return ::epoll_create1(EPOLL_CLOEXEC); }));
}

result<void> event_queue::watch(int descriptor, readiness wanted, bool is_watched) const noexcept {
  const std::uint32_t events = (wanted.read ? EPOLLIN | EPOLLRDHUP | EPOLLPRI : 0U) | (wanted.write ? EPOLLOUT : 0U);
  return change_interest(queue_.get(), is_watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, descriptor, events, descriptor);
}

result<void> event_queue::watch_for(int source, int target) const noexcept {
  return change_interest(queue_.get(), EPOLL_CTL_ADD, source, EPOLLOUT, target);
}

void event_queue::forget(int descriptor) const noexcept {
  system_call(SYS_epoll_ctl, queue_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

std::size_t event_queue::take_events() noexcept {
  const long count = system_call(SYS_epoll_pwait, queue_.get(), taken_.data(), batch, 0, nullptr, 0);
  return static_cast<std::size_t>(std::max(count, 0L));
}

poll_event event_queue::event(std::size_t index) const noexcept {
  epoll_event taken;
  std::memcpy(&taken, &taken_[index * sizeof taken], sizeof taken);
  const auto has = [events = taken.events](std::uint32_t any) { return (events & any) != 0; };
  constexpr std::uint32_t broken = EPOLLHUP | EPOLLERR;
  return {.descriptor = taken.data.fd,
          .ready = {.read = has(EPOLLIN | EPOLLRDHUP | broken), .write = has(EPOLLOUT | broken)},
          .irregular = has(EPOLLRDHUP | EPOLLPRI | broken)};
}

result<void> event_flag::open() {
  return keep_descriptor(flag_, posix_open([] { return ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }));
}

void event_flag::raise() const noexcept {
  const std::uint64_t one = 1;
  system_call(SYS_write, flag_.get(), &one, sizeof one);
}

bool event_flag::lower() const noexcept {
  std::uint64_t count = 0;
  return system_call(SYS_read, flag_.get(), &count, sizeof count) > 0;
}

// An epoll of the epolls would do too, but then every event on every core would take that one's lock, awaited or not.
std::bitset<most_awaited> await_readable(std::span<const int> descriptors, time_point deadline) noexcept {
  std::array<pollfd, most_awaited> polled;
  std::ranges::transform(descriptors, polled.begin(), [](int number) { return pollfd{number, POLLIN, 0}; });
  const long outcome = poll_until(std::span(polled).first(descriptors.size()), deadline);
  const bool refused = outcome < 0 && outcome != -EINTR;  // As when RLIMIT_NOFILE is set below their number.
  if (refused && deadline > real_now()) {
    sleep_thread(std::chrono::milliseconds(1));
  }
  std::bitset<most_awaited> readable;
  for (std::size_t i = 0; i < descriptors.size(); ++i) {
    readable[i] = refused || polled[i].revents != 0;
  }
  return readable;
}

bool is_ready(int descriptor, readiness wanted, time_point deadline) noexcept {
  pollfd polled{descriptor, static_cast<short>((wanted.read ? POLLIN : 0) | (wanted.write ? POLLOUT : 0)), 0};
  return poll_until({&polled, 1}, deadline) > 0;
}

}  // namespace weft::detail::platform
