#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/clock.hpp"
#include "weft/chan/detail/channel.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

enum class case_kind : std::uint8_t {
  never_ready,  ///< Its channel is nil.
  send,
  receive,
  timeout,
  deadline,
  otherwise,
};

/// One case of a select, with its types erased. The payload is the source or the destination.
struct select_entry : wait_node {
  select_entry(case_kind what, channel* on, void* value) noexcept
      : wait_node{{}, nullptr, value}, core(on), kind(on != nullptr ? what : case_kind::never_ready) {}
  explicit select_entry(case_kind what, duration when = {}) noexcept : time(when), kind(what) {}

  [[nodiscard]] bool has_channel() const noexcept { return kind == case_kind::send || kind == case_kind::receive; }

  union {
    channel* core;
    duration time;  ///< From the start of the select for a timeout; from the clock's epoch for a deadline.
  };
  case_kind kind;
};

/// Carries out one case, waiting if need be, and returns its index. `scratch` has room for a pointer to each.
[[nodiscard]] std::size_t select_entries(std::span<select_entry> entries, select_entry** scratch);

using select_room = wait_room<23>;

/// The same for a task. False if it must park, and then call again; otherwise it has set `chosen`.
[[nodiscard]] bool poll_select(std::span<select_entry> entries, select_entry** scratch, std::size_t& chosen,
                               select_room& room, wait_stage stage);

}  // namespace weft::detail

#pragma GCC visibility pop
