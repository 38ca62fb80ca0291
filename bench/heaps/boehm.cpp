#define GC_THREADS
#include <gc.h>

#include <concepts>
#include <thread>
#include <type_traits>
#include <vector>

#include "../heap_workloads.hpp"

namespace bench {
namespace {

struct boehm_heap {
  template <class T>
  using ptr = std::remove_extent_t<T>*;

  template <class T, class... Args>
  static T* make(Args&&... args) {
    return ::new (GC_MALLOC(sizeof(T))) T{std::forward<Args>(args)...};
  }
  template <class T>
  static T* make_array(integer count) {
    return static_cast<T*>(GC_MALLOC(static_cast<std::size_t>(count) * sizeof(T)));
  }
  static auto* get(auto* pointer) { return pointer; }

  // It scans whole stacks, so it needs threads that it knows, not goroutines.
  template <std::invocable<integer> Body>
  static void each(integer count, const Body& body) {
    std::vector<std::jthread> threads;
    for (integer i = 0; i < count; ++i) {
      threads.emplace_back([&body, i] {
        GC_stack_base stack{};
        GC_get_stack_base(&stack);
        GC_register_my_thread(&stack);
        body(i);
        GC_unregister_my_thread();
      });
    }
  }
};

template <void (*Workload)()>
void run_with_boehm() {
  std::jthread([] {
    GC_set_all_interior_pointers(0);  // Otherwise it pads each node to twice its size.
    GC_INIT();
    GC_allow_register_threads();
    Workload();
    GC_unregister_my_thread();
  });
}

using boehm = heap_workloads<boehm_heap>;

const registration boehm_workloads{{"binary_trees", run_with_boehm<boehm::binary_trees>},
                                   {"gc_persistent", run_with_boehm<boehm::gc_persistent>},
                                   {"gc_old_data", run_with_boehm<boehm::gc_old_data>},
                                   {"gc_graph", run_with_boehm<boehm::gc_graph>},
                                   {"gc_interpreter", run_with_boehm<boehm::gc_interpreter>}};

}  // namespace
}  // namespace bench
