// The workloads that run on weft's heap, on Boehm GC and on std::shared_ptr. A `Heap` provides `ptr<T>`, `make<T>`,
// `make_array<T>`, `get` and `each`. They are twins of reference/heap.go and reference/live_heap.go.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "bench.hpp"

namespace bench {

inline void report_peak(const std::string& workload) {
  report(workload + ".peak", status_bytes("VmHWM") / (1 << 20), "MiB");
}

template <class Heap>
class heap_workloads {
 public:
  // Builds and drops trees of four depths at once, beside one long-lived tree.
  static void binary_trees() {
    constexpr int kept_depth = 20;
    static constexpr std::array depths{4, 8, 12, 16};
    const integer budget = scaled(16'000'000);
    integer total = get_tree_size(kept_depth);
    for (const int depth : depths) total += budget / get_tree_size(depth) * get_tree_size(depth);
    per_op("binary_trees", total, [&] {
      static const auto kept = make_tree(kept_depth);  // Static, so that no kind of pointer is timed freeing it.
      Heap::each(std::ssize(depths), [&](integer i) {
        const int depth = depths[static_cast<std::size_t>(i)];
        for (integer left = budget / get_tree_size(depth); left != 0; --left) {
          expect(count_nodes(*make_tree(depth)), get_tree_size(depth));
        }
      });
      expect(count_nodes(*kept), get_tree_size(kept_depth));
    });
    report_peak("binary_trees");
  }

  // Each worker updates random leaves of a persistent tree of half a million nodes, by copying the path to them.
  static void gc_persistent() {
    constexpr int depth = 18;
    const integer update_count = scaled(1'000'000);
    const auto roots = Heap::template make_array<ptr<sum_node>>(worker_count);
    Heap::each(worker_count, [&](integer worker) { roots[worker] = make_sum_tree(depth); });
    measure("gc_persistent", update_count, [&](integer worker, std::uint64_t random) {
      ptr<sum_node> root = std::exchange(roots[worker], nullptr);
      for (integer i = 0; i < update_count; ++i) {
        random = xorshift(random);
        root = increment_leaf(*root, random);
      }
      expect(root->left ? root->left->sum + root->right->sum : 0, update_count);
      roots[worker] = root;
    });
  }

  // Builds and drops lists of 100 nodes beside a tree of four million nodes that does not change.
  static void gc_old_data() {
    constexpr int depth = 21;
    constexpr integer length = 100;
    const integer list_count = scaled(400'000);
    const auto kept = make_tree(depth);
    measure("gc_old_data", list_count, [&](integer /*worker*/, std::uint64_t /*random*/) {
      for (integer i = 0; i < list_count; ++i) {
        ptr<list_node> head{};
        for (integer value = 0; value < length; ++value) head = Heap::template make<list_node>(head, value);
        integer sum = 0;
        for (const list_node* node = Heap::get(head); node != nullptr; node = Heap::get(node->next)) sum += node->value;
        expect(sum, triangle(length));
      }
    });
    expect(count_nodes(*kept), get_tree_size(depth));
  }

  // Each worker replaces random edges of a cyclic graph with 250,000 vertices and a million edges.
  static void gc_graph() {
    const integer vertex_count = scaled(250'000);
    const integer rewire_count = scaled(5'000'000);
    const auto graphs = Heap::template make_array<ptr<ptr<vertex>[]>>(worker_count);
    const auto get_index = [vertex_count](std::uint64_t bits) {
      return static_cast<integer>(bits % static_cast<std::uint64_t>(vertex_count));
    };
    Heap::each(worker_count, [&](integer worker) {
      const auto vertices = graphs[worker] = Heap::template make_array<ptr<vertex>>(vertex_count);
      for (integer i = 0; i < vertex_count; ++i) vertices[i] = Heap::template make<vertex>();
      for (integer i = 0; i < vertex_count; ++i) {
        for (ptr<edge>& each_edge : vertices[i]->edges) each_edge = Heap::template make<edge>(vertices[i], i);
      }
    });
    measure("gc_graph", rewire_count, [&](integer worker, std::uint64_t random) {
      const auto vertices = graphs[worker];
      for (integer i = 0; i < rewire_count; ++i) {
        random = xorshift(random);
        const integer target = get_index(random >> 32);
        vertices[get_index(random >> 2)]->edges[random % 4] = Heap::template make<edge>(vertices[target], target);
      }
      for (integer i = 0; i < vertex_count; ++i) {
        const edge& first = *vertices[i]->edges[0];
        expect(first.target == vertices[first.target_index], 1);
      }
    });
  }

  // A tree-walking interpreter with boxed values and linked scopes evaluates random functions of a program with two
  // million nodes, and keeps the last result of each.
  static void gc_interpreter() {
    constexpr int depth = 6;
    const integer function_count = scaled(8'000);
    const integer call_count = scaled(300'000);
    const auto programs = Heap::template make_array<ptr<function[]>>(worker_count);
    Heap::each(worker_count, [&](integer worker) {
      programs[worker] = Heap::template make_array<function>(function_count);
      for (integer i = 0; i < function_count; ++i) programs[worker][i].body = make_expression(depth);
    });
    measure("gc_interpreter", call_count, [&](integer worker, std::uint64_t random) {
      for (integer i = 0; i < call_count; ++i) {
        random = xorshift(random);
        function& called = programs[worker][static_cast<integer>(random % static_cast<std::uint64_t>(function_count))];
        called.result = evaluate(*called.body, Heap::template make<scope>(Heap::template make<box>(i), nullptr));
        expect(called.result->value, 4096 * i);
      }
    });
  }

 private:
  static constexpr integer worker_count = 2;

  template <class T>
  using ptr = Heap::template ptr<T>;

  struct tree {
    ptr<tree> left, right;
  };
  struct sum_node {
    ptr<sum_node> left, right;
    integer sum;
  };
  struct list_node {
    ptr<list_node> next;
    integer value;
  };
  struct vertex;
  struct edge {
    ptr<vertex> target;
    integer target_index;
  };
  struct vertex {
    std::array<ptr<edge>, 4> edges;
  };
  struct box {
    integer value;
  };
  struct scope {
    ptr<box> variable;
    ptr<scope> outer;
  };
  enum class operation : std::uint8_t { variable, add, let };
  struct expression {
    operation kind;
    ptr<expression> left, right;
  };
  struct function {
    ptr<expression> body;
    ptr<box> result;
  };

  // Runs `body(worker, seed)`, which performs `op_count` operations, on each worker.
  template <class Body>
  static void measure(const std::string& workload, integer op_count, const Body& body) {
    wall_and_cpu(workload, worker_count * op_count, [&] {
      Heap::each(worker_count, [&](integer worker) { body(worker, static_cast<std::uint64_t>(worker + 1)); });
    });
    report_peak(workload);
  }

  static constexpr integer get_tree_size(int depth) { return (integer{2} << depth) - 1; }

  static ptr<tree> make_tree(int depth) {
    if (depth == 0) return Heap::template make<tree>();
    return Heap::template make<tree>(make_tree(depth - 1), make_tree(depth - 1));
  }

  static integer count_nodes(const tree& root) {
    return root.left ? 1 + count_nodes(*root.left) + count_nodes(*root.right) : 1;
  }

  static ptr<sum_node> make_sum_tree(int depth) {
    if (depth == 0) return Heap::template make<sum_node>();
    return Heap::template make<sum_node>(make_sum_tree(depth - 1), make_sum_tree(depth - 1), 0);
  }

  static ptr<sum_node> increment_leaf(const sum_node& root, std::uint64_t path) {
    if (!root.left) return Heap::template make<sum_node>(nullptr, nullptr, root.sum + 1);
    if (path % 2 == 0)
      return Heap::template make<sum_node>(increment_leaf(*root.left, path / 2), root.right, root.sum + 1);
    return Heap::template make<sum_node>(root.left, increment_leaf(*root.right, path / 2), root.sum + 1);
  }

  static ptr<expression> make_expression(int depth) {
    if (depth == 0) return Heap::template make<expression>(operation::variable, nullptr, nullptr);
    return Heap::template make<expression>(depth % 3 == 0 ? operation::let : operation::add, make_expression(depth - 1),
                                           make_expression(depth - 1));
  }

  static ptr<box> evaluate(const expression& node, const ptr<scope>& innermost) {
    if (node.kind == operation::variable) return innermost->variable;
    const ptr<box> left = evaluate(*node.left, innermost);
    if (node.kind == operation::let) return evaluate(*node.right, Heap::template make<scope>(left, innermost));
    return Heap::template make<box>(left->value + evaluate(*node.right, innermost)->value);
  }
};

}  // namespace bench
