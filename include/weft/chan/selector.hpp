#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/chan/select.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// A select whose cases are known only at run time. It owns their channels, values and handlers, and can wait again
/// and again. Each function that adds a case returns its index. It belongs to one goroutine at a time.
class selector {
 public:
  selector() = default;
  selector(selector&&) noexcept = default;
  selector& operator=(selector&&) noexcept = default;

  template <detail::receiving_handle Channel, detail::receive_handler<detail::value_of<Channel>> F>
  std::size_t on_recv(Channel channel, F handler) {
    return add(weft::on_recv(std::move(channel), std::move(handler)));
  }

  /// The case is disabled once it has sent its value.
  template <detail::sending_handle Channel, std::invocable F>
  std::size_t on_send(Channel channel, detail::element_of<detail::value_of<Channel>> value, F handler) {
    return add(detail::send_case<decltype(value), detail::ref<detail::channel>, F>{
        detail::hold_channel(std::move(channel)), std::move(handler), std::move(value)});
  }

  template <detail::sending_handle Channel, std::invocable F>
    requires std::is_void_v<detail::value_of<Channel>>
  std::size_t on_send(Channel channel, F handler) {
    return on_send(std::move(channel), {}, std::move(handler));
  }

  /// The time counts anew from the start of each `wait`.
  template <std::invocable F>
  std::size_t on_timeout(interval timeout, F handler) {
    return add(weft::on_timeout(timeout, std::move(handler)));
  }

  template <std::invocable F>
  std::size_t on_deadline(time_point deadline, F handler) {
    return add(weft::on_deadline(deadline, std::move(handler)));
  }

  template <std::invocable F>
  std::size_t otherwise(F handler) {
    return add(weft::otherwise(std::move(handler)));
  }

  /// As `select`, but returns the index of the case. A handler may add and disable cases.
  std::size_t wait();

  /// Drops a case, like setting its channel to nil. A later case may be given its index.
  void disable(std::size_t index);

  /// The cases that are not disabled.
  [[nodiscard]] std::size_t size() const noexcept { return cases_.size() - free_.size(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

 private:
  struct any_case : detail::counted {
    [[nodiscard]] virtual detail::select_entry entry() noexcept = 0;
    virtual void handle() = 0;
  };

  template <class Case>
  struct kept_case final : any_case {
    explicit kept_case(Case&& given) : kept(std::move(given)) {}
    [[nodiscard]] detail::select_entry entry() noexcept override { return kept.entry(); }
    void handle() override { static_cast<void>(kept.handle()); }

    Case kept;
  };

  template <detail::select_case Case>
  std::size_t add(Case&& given) {
    return adopt(detail::ref<any_case>(new kept_case<Case>(std::forward<Case>(given))));
  }

  std::size_t adopt(detail::ref<any_case> added);

  std::vector<detail::ref<any_case>> cases_;
  std::vector<std::size_t> free_;
  std::vector<detail::select_entry> entries_;
  std::vector<detail::select_entry*> scratch_;
};

}  // namespace weft

#pragma GCC visibility pop
