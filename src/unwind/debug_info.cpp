// libbacktrace reads every module that `dl_iterate_phdr` lists, once for each state. In weft's copy that call is
// renamed to `weft_list_current_module`, so each module has a state of its own, and the loader's lock is never taken.
#include "unwind/debug_info.hpp"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "platform/scratch_memory.hpp"
#include "unwind/libbacktrace.hpp"

namespace weft::detail {
namespace {

/// libbacktrace cannot free a state, so these are never freed either.
struct module_state {
  [[nodiscard]] bool matches(const platform::code_segment& segment) const noexcept {
    return bias == segment.bias && path == segment.path && std::ranges::equal(build_id, segment.build_id);
  }

  std::uintptr_t bias;
  std::string_view path;
  std::span<const unsigned char> build_id;
  weft_backtrace_state* state;
  module_state* next;
};

constinit std::atomic<module_state*> module_states{nullptr};  // Its release publishes the element.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::uintptr_t current_module_bias = 0;

void ignore_backtrace_error(void* /*data*/, const char* /*message*/, int /*error_number*/) {}

/// Null if there is no memory, or if the module has no readable file, like the vDSO.
weft_backtrace_state* get_backtrace_state(const platform::code_segment& segment) noexcept {
  for (const module_state* known = module_states.load(); known != nullptr; known = known->next) {
    if (known->matches(segment)) {
      return known->state;
    }
  }
  scratch_memory& memory = get_permanent_memory();
  const std::span<module_state> storage = memory.take<module_state>(1);
  const std::span<char> path = memory.take<char>(segment.path.size() + 1);
  const std::span<unsigned char> build_id = memory.take<unsigned char>(segment.build_id.size());
  if (storage.empty() || path.empty() || build_id.size() != segment.build_id.size()) {
    return nullptr;
  }
  std::ranges::copy(segment.path, path.begin());
  std::ranges::copy(segment.build_id, build_id.begin());
  // For a null path or one that does not exist, libbacktrace reads /proc/self/exe.
  weft_backtrace_state* const state =
      segment.is_program || ::faccessat(AT_FDCWD, path.data(), R_OK, AT_EACCESS) == 0
          ? weft_backtrace_create_state(segment.is_program ? nullptr : path.data(), 1, ignore_backtrace_error, nullptr)
          : nullptr;
  auto* const added =
      ::new (storage.data()) module_state{segment.bias, path.data(), build_id, state, module_states.load()};
  while (!module_states.compare_exchange_weak(added->next, added)) {
  }
  return state;
}

int add_debug_frame(void* data, std::uintptr_t /*pc*/, const char* file, int line, const char* function) {
  auto& info = *static_cast<debug_info*>(data);
  info.size = std::min(info.size + 1, info.frames.size());
  info.frames[info.size - 1] = {file, function, line};
  return 0;
}

void set_debug_symbol(void* data, std::uintptr_t /*pc*/, const char* name, std::uintptr_t start,
                      std::uintptr_t /*size*/) {
  static_cast<debug_info*>(data)->symbol = name;
  static_cast<debug_info*>(data)->symbol_start = start;
}

}  // namespace

/// An empty name stands for the file that the state was created with.
extern "C" [[gnu::used, gnu::visibility("hidden")]] int weft_list_current_module(int (*visit)(dl_phdr_info*,
                                                                                              std::size_t, void*),
                                                                                 void* data) {
  dl_phdr_info module{};
  module.dlpi_addr = current_module_bias;
  module.dlpi_name = "";
  return visit(&module, sizeof module, data);
}

debug_info read_debug_info(const platform::code_segment& segment, std::uintptr_t address) noexcept {
  debug_info info;
  if (weft_backtrace_state* const state = get_backtrace_state(segment)) {
    current_module_bias = segment.bias;
    weft_backtrace_pcinfo(state, address, add_debug_frame, ignore_backtrace_error, &info);
    weft_backtrace_syminfo(state, address, set_debug_symbol, ignore_backtrace_error, &info);
  }
  return info;
}

}  // namespace weft::detail
