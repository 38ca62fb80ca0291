#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/async/detail/frame.hpp"
#include "weft/chan/chan.hpp"
#include "weft/chan/select.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

template <class T, class Holder>
class [[nodiscard]] receive_wait final : public suspension {
 public:
  explicit receive_wait(Holder held) noexcept : held_(std::move(held)) {}

  [[nodiscard]] bool ready() {
    value_.reset();
    channel* const core = core_of(held_);
    return core != nullptr && core->state().can_receive() &&
           (try_receive_quickly(core, value_) || channel::try_receive(core, &value_) != attempt::blocked);
  }

  reception<T> result() {
    if constexpr (std::is_void_v<T>) {
      return value_.has_value();
    } else {
      // Copied as a whole, it would be read in one piece just after it was written in two, which stalls the processor.
      return value_ ? reception<T>(std::in_place, std::move(*value_)) : std::nullopt;
    }
  }

 private:
  bool poll_wait(wait_stage stage) override { return channel::poll_receive(core_of(held_), &value_, room_, stage); }
  void complete() override { receive_from(core_of(held_), value_); }

  Holder held_;
  queue_room room_;
  std::optional<element_of<T>> value_;
};

template <class Element, class Holder>
class [[nodiscard]] send_wait final : public suspension {
 public:
  template <class V>
  send_wait(Holder held, V&& value) : held_(std::move(held)), value_(static_cast<Element>(std::forward<V>(value))) {}

  [[nodiscard]] bool ready() {
    return try_send_quickly(core_of(held_), value_) || channel::try_send(core_of(held_), std::addressof(value_));
  }

 private:
  bool poll_wait(wait_stage stage) override {
    return channel::poll_send(core_of(held_), std::addressof(value_), room_, stage);
  }
  void complete() override { send_to(core_of(held_), value_); }

  Holder held_;
  queue_room room_;
  Element value_;
};

template <class... Cases>
class [[nodiscard]] select_wait final : public suspension {
 public:
  explicit select_wait(Cases&&... cases) : cases_(std::forward<Cases>(cases)...), entries_(make_entries()) {}

  auto result() {
    if constexpr (sizeof...(Cases) != 0) {
      using common = std::common_type_t<decltype(std::declval<Cases&>().handle())...>;
      return std::apply([this](auto&... cases) { return handle_chosen<common>(chosen_, cases...); }, cases_);
    }
  }

 private:
  using entry_array = std::array<select_entry, sizeof...(Cases)>;

  [[nodiscard]] entry_array make_entries() noexcept {
    return std::apply([](auto&... cases) { return entry_array{cases.entry()...}; }, cases_);
  }

  bool poll_wait(wait_stage stage) override { return poll_select(entries_, scratch_.data(), chosen_, room_, stage); }
  void complete() override { chosen_ = select_entries(entries_, scratch_.data()); }

  std::tuple<Cases...> cases_;
  entry_array entries_;
  std::array<select_entry*, sizeof...(Cases)> scratch_;
  std::size_t chosen_ = 0;
  select_room room_;
};

}  // namespace detail

// Each of these does what the ordinary call does, when it is awaited. It borrows a named handle and keeps a temporary.
namespace async {

template <detail::receiving_handle Channel>
auto recv(Channel&& channel) {
  return detail::receive_wait<detail::value_of<Channel>, detail::channel_holder<Channel>>(
      detail::hold_channel(std::forward<Channel>(channel)));
}

template <detail::sending_handle Channel, class V = detail::value_of<Channel>>
  requires std::convertible_to<V, detail::value_of<Channel>>
auto send(Channel&& channel, V&& value) {
  return detail::send_wait<detail::value_of<Channel>, detail::channel_holder<Channel>>(
      detail::hold_channel(std::forward<Channel>(channel)), std::forward<V>(value));
}

template <detail::sending_handle Channel>
  requires std::is_void_v<detail::value_of<Channel>>
auto send(Channel&& channel) {
  return detail::send_wait<detail::unit, detail::channel_holder<Channel>>(
      detail::hold_channel(std::forward<Channel>(channel)), detail::unit());
}

/// Takes the same cases as `weft::select`. The handlers are ordinary functions.
template <detail::select_case... Cases>
auto select(Cases&&... cases) {
  detail::refuse_second_otherwise<Cases...>();
  return detail::select_wait<Cases...>(std::forward<Cases>(cases)...);
}

}  // namespace async
}  // namespace weft

#pragma GCC visibility pop
