// A lock-free map from disjoint address intervals to words. A lookup writes nothing, and never waits for a writer.
//
// It is a hash table by page of the address, and an interval has a node in the bucket of each of its pages. Nodes are
// never unlinked: an erased one is reused in the same bucket, so a reader needs no reclamation scheme. A node's version
// tells the reader whether the node changed while it was read. The reader then skips it, which is correct because an
// interval that is being inserted or erased need not be found.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "platform/scratch_memory.hpp"
#include "unwind/eh_frame.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// For static storage: it never frees its memory, so it stays usable during exit.
class interval_map : immovable {
 public:
  /// False if there is no memory.
  [[nodiscard]] bool insert(address_interval interval, std::uintptr_t value) noexcept;
  /// Undoes one `insert` with the same arguments.
  void erase(address_interval interval, std::uintptr_t value) noexcept;
  [[nodiscard]] std::optional<std::uintptr_t> find(std::uintptr_t address) const noexcept;

 private:
  struct node;
  using bucket = std::atomic<node*>;  ///< Its release publishes `node::next`.

  [[nodiscard]] static node* claim_node(bucket& head) noexcept;

  std::atomic<bucket*> buckets_{nullptr};  ///< Allocated by the first `insert`.
};

}  // namespace weft::detail

#pragma GCC visibility pop
