// The contract for the resources that the whole process uses.
#pragma once

#include <cstdint>
#include <optional>

#include "weft/base/clock.hpp"

namespace weft::detail::platform {

/// A field is empty if the system does not report it.
struct resource_usage {
  duration cpu_time{};
  std::optional<std::uint64_t> resident_bytes;
  std::optional<std::uint64_t> virtual_bytes;
  std::optional<std::uint64_t> descriptor_count;
  std::optional<std::uint64_t> descriptor_limit;
};

[[nodiscard]] resource_usage read_resource_usage() noexcept;

}  // namespace weft::detail::platform
