// The contract for virtual memory. Addresses and sizes are whole pages. No function here changes `errno`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

[[nodiscard]] std::size_t page_size() noexcept;

/// The resident bytes of the process that are neither shared nor backed by a file. Takes no lock.
[[nodiscard]] std::optional<std::size_t> get_private_resident_bytes() noexcept;

/// Zeroed memory that is committed as it is touched, and never as huge pages. Null if the system refuses.
[[nodiscard]] std::byte* map_memory(std::size_t size) noexcept;
/// False if the system refuses, as it may when the hole would split a mapping.
[[nodiscard]] bool unmap_memory(std::byte* address, std::size_t size) noexcept;
/// Asks for the pages now, which is cheaper than a fault for each. Where that fails they come as they are touched.
void commit_memory(std::byte* address, std::size_t size) noexcept;
/// Gives the pages back and keeps the addresses, which read as zeros afterwards. Guards stay.
void discard_memory(std::byte* address, std::size_t size) noexcept;

/// The process's limit on mapped memory, touched or not. Zero if the system commits or locks mappings in full.
[[nodiscard]] std::uint64_t get_reservation_limit() noexcept;
/// The approximate size of the process's virtual address space.
[[nodiscard]] std::size_t get_address_space_size() noexcept;

/// Whether the system has guard regions, which fault on any access and cost no mapping. It tries one.
[[nodiscard]] bool guard_regions_work() noexcept;
[[nodiscard]] bool install_guard_region(std::byte* address, std::size_t size) noexcept;

/// The other kind of guard, which splits its mapping in three until it is lifted.
[[nodiscard]] bool forbid_access(std::byte* address, std::size_t size) noexcept;
[[nodiscard]] bool allow_access(std::byte* address, std::size_t size) noexcept;
/// How many mappings a process may have.
[[nodiscard]] std::size_t mapping_limit() noexcept;

}  // namespace weft::detail::platform

#pragma GCC visibility pop
