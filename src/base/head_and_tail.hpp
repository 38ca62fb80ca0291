#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace weft::detail {

/// One allocation, for a `Head` and some bytes after it. Padding by hand is cheaper than the aligned allocator.
template <class Head>
struct head_and_tail {
  head_and_tail(std::size_t size, std::size_t alignment) {
    std::size_t room = size + (alignment > alignof(Head) ? alignment - alignof(Head) : 0);
    head.reset(::operator new(sizeof(Head) + room));
    tail = static_cast<Head*>(head.get()) + 1;
    std::align(alignment, size, tail, room);
  }

  /// Release it to the `Head` that is made there, which must end with `::operator delete`.
  std::unique_ptr<void, void (*)(void*)> head{nullptr, ::operator delete };
  void* tail;
};

}  // namespace weft::detail
