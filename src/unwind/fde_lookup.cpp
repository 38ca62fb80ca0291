#include "unwind/fde_lookup.hpp"

#include <array>
#include <atomic>

#include "base/sanitizer.hpp"
#include "platform/modules.hpp"
#include "unwind/interval_map.hpp"
#include "weft/base/detail/fatal.hpp"

namespace weft::detail {
namespace {

/// Maps code to its FDE, for JIT compilers and for a static program, whose startup code registers all of it.
constinit interval_map registered_fdes;
/// Maps a registered section to the `object` that its deregistration returns.
constinit interval_map registered_objects;

/// A cached result of `_Unwind_Find_FDE`. It is written once and never evicted, so throws only read it.
struct fde_cache_slot {
  static constexpr std::uintptr_t empty = 0;
  static constexpr std::uintptr_t claimed = ~std::uintptr_t{0};

  std::atomic<std::uintptr_t> pc{empty};  ///< Its release publishes the rest.
  std::atomic<std::uintptr_t> fde{0};
  std::atomic<std::uintptr_t> function{0};
};

constinit std::array<fde_cache_slot, 4093> fde_cache;

void try_cache_fde(fde_cache_slot& slot, std::uintptr_t pc, const frame_description& fde) noexcept {
  std::uintptr_t expected = fde_cache_slot::empty;
  // A registered frame can be deregistered, even if its code is in a static buffer of the program.
  if (slot.pc.load(std::memory_order_relaxed) == expected && platform::is_permanent_code(pc) &&
      !registered_fdes.find(pc) &&
      slot.pc.compare_exchange_strong(expected, fde_cache_slot::claimed, std::memory_order_relaxed)) {
    slot.fde.store(fde.address, std::memory_order_relaxed);
    slot.function.store(fde.code.begin, std::memory_order_relaxed);
    slot.pc.store(pc, std::memory_order_release);
  }
}

/// The definition that weft's own overrides in a shared library: libgcc's, or that of LLVM's libunwind.
template <class Function>
class overridden_function {
 public:
  explicit constexpr overridden_function(const char* name) noexcept : name_(name) {}

  /// Null if there is none, as in a static program. The first call takes the dynamic loader's lock.
  [[nodiscard]] Function* resolve() noexcept {
    if (!is_resolved_.load(std::memory_order_acquire)) {
      address_.store(platform::find_next_symbol(name_), std::memory_order_relaxed);
      is_resolved_.store(true, std::memory_order_release);
    }
    return reinterpret_cast<Function*>(address_.load(std::memory_order_relaxed));
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
  std::atomic<bool> is_resolved_{false};  ///< Its release publishes `address_`.
};

}  // namespace

std::optional<frame_description> find_fde(std::uintptr_t pc) noexcept {
  if (const std::uintptr_t index = platform::find_eh_frame_index(pc)) {
    if (const std::optional<frame_description> fde = search_eh_frame_index(index, pc)) {
      return fde;
    }
  }
  return registered_fdes.find(pc).transform(parse_fde);
}

/// libgcc's `dwarf_eh_bases`. x86-64 and AArch64 use only `function`.
struct eh_bases {
  std::uintptr_t text;
  std::uintptr_t data;
  std::uintptr_t function;
};

// The definitions are weak, so that a static unwinder which has the same ones in one object with others still links.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

[[gnu::weak, gnu::used, gnu::visibility("default")]] const void* _Unwind_Find_FDE(void* address, eh_bases* bases) {
  const auto pc = reinterpret_cast<std::uintptr_t>(address);
  fde_cache_slot& slot = fde_cache[pc % fde_cache.size()];
  const race_blind blind;  // The cache must not order the threads that throw.
  if (slot.pc.load(std::memory_order_acquire) == pc) {
    *bases = {.text = 0, .data = 0, .function = slot.function.load(std::memory_order_relaxed)};
    return reinterpret_cast<const void*>(slot.fde.load(std::memory_order_relaxed));
  }
  if (const std::optional<frame_description> fde = find_fde(pc)) {
    try_cache_fde(slot, pc, *fde);
    *bases = {.text = 0, .data = 0, .function = fde->code.begin};
    return reinterpret_cast<const void*>(fde->address);
  }
  // A JIT compiler in a library with a symbol scope of its own registers its frames with libgcc directly.
  constinit static overridden_function<const void*(void*, eh_bases*)> overridden("_Unwind_Find_FDE");
  auto* const find = platform::find_eh_frame_index(pc) == 0 ? overridden.resolve() : nullptr;
  return find != nullptr ? find(address, bases) : nullptr;
}

[[gnu::weak, gnu::used, gnu::visibility("default")]] void __register_frame_info(const void* section, void* object) {
  const auto address = reinterpret_cast<std::uintptr_t>(section);
  if (address == 0) {
    return;
  }
  bool has_memory = registered_objects.insert({address, address + 1}, reinterpret_cast<std::uintptr_t>(object));
  for_each_fde(address, [&](const frame_description& fde) {
    has_memory = has_memory && registered_fdes.insert(fde.code, fde.address);
  });
  if (!has_memory) {
    fatal("out of memory in __register_frame_info");
  }
  constinit static overridden_function<void(const void*, void*)> overridden("__register_frame_info");
  if (auto* const forward = overridden.resolve()) {
    forward(section, object);
  }
}

[[gnu::weak, gnu::used, gnu::visibility("default")]] void* __deregister_frame_info(const void* section) {
  const auto address = reinterpret_cast<std::uintptr_t>(section);
  const std::optional<std::uintptr_t> object = registered_objects.find(address);
  if (object) {
    for_each_fde(address, [](const frame_description& fde) { registered_fdes.erase(fde.code, fde.address); });
    registered_objects.erase({address, address + 1}, *object);
  }
  constinit static overridden_function<void*(const void*)> overridden("__deregister_frame_info");
  auto* const forward = overridden.resolve();
  return forward != nullptr ? forward(section) : reinterpret_cast<void*>(object.value_or(0));
}

// libgcc's versions of these two call the two above. Those of LLVM's libunwind take a single FDE, and no section.

[[gnu::weak, gnu::used, gnu::visibility("default")]] void __register_frame(void* section) {
  constinit static overridden_function<void(void*)> overridden("__register_frame");
  if (auto* const forward = overridden.resolve()) {
    forward(section);
  } else {
    __register_frame_info(section, nullptr);
  }
}

[[gnu::weak, gnu::used, gnu::visibility("default")]] void __deregister_frame(void* section) {
  constinit static overridden_function<void(void*)> overridden("__deregister_frame");
  if (auto* const forward = overridden.resolve()) {
    forward(section);
  } else {
    __deregister_frame_info(section);
  }
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace weft::detail
