// The part of the waiter mechanism that the layout of a lock or a channel needs. See src/sched/waiter.hpp.
#pragma once

#include "weft/base/detail/list.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

class waiter;

/// A waiter's node in one queue. It lives in the waiter's frame, and the queue's lock guards it.
struct wait_node : list_link<wait_node> {
  waiter* owner = nullptr;
  void* payload = nullptr;  ///< Whatever the kind of queue needs: where a value is, or how much is asked for.
};

using wait_queue = list<wait_node>;

}  // namespace weft::detail

#pragma GCC visibility pop
