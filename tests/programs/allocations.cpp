// Scenarios for weft::malloc_profile. Each prints a heap profile as text.
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include <weft/diag.hpp>
#include <weft/gc.hpp>
#include <weft/weft.hpp>

#include "support/scenario.hpp"

namespace app {

using weft::test::require;

constexpr std::align_val_t alignment{256};

void* volatile last_block = nullptr;

void print_heap_profile() {
  std::string text;
  weft::diag::write_profile("heap", text, 1).value();
  std::fputs(text.c_str(), stdout);
}

/// Ten blocks of 1,000 bytes, of which two are not freed.
[[gnu::noinline]] void use_every_operator() {
  const auto escape = [](void* block) {
    last_block = block;
    return last_block;
  };
  operator delete(escape(operator new(1000)));
  operator delete[](escape(operator new[](1000)), 1000);
  operator delete(escape(operator new(1000, std::nothrow)), std::nothrow);
  operator delete[](escape(operator new[](1000, std::nothrow)));
  operator delete(escape(operator new(1000, alignment)), alignment);
  operator delete[](escape(operator new[](1000, alignment)), 1000, alignment);
  operator delete(escape(operator new(1000, alignment, std::nothrow)), alignment, std::nothrow);
  operator delete[](escape(operator new[](1000, alignment, std::nothrow)), alignment);
  escape(operator new(1000));
  require(reinterpret_cast<std::uintptr_t>(escape(operator new(1000, alignment))) % 256 == 0, "an aligned block");
}

[[gnu::noinline]] void make_managed_object(weft::gc::ptr<std::array<char, 64>>& object) {
  object = weft::gc::make<std::array<char, 64>>();
}

void every_operator() {
  weft::run([] {
    use_every_operator();
    weft::gc::ptr<std::array<char, 64>> object;
    make_managed_object(object);
    weft::diag::refresh_profile("heap").value();
    print_heap_profile();
  });
}

[[gnu::noinline]] void allocate_blocks(std::vector<void*>& blocks) {
  for (void*& block : blocks) block = operator new(100);
}

/// 100,000 blocks of 100 bytes, of which another thread frees every second one.
void sampled() {
  std::vector<void*> blocks(100'000);
  weft::run([&] { allocate_blocks(blocks); });
  std::thread([&] {
    for (std::size_t i = 0; i < blocks.size(); i += 2) operator delete(blocks[i]);
  }).join();
  print_heap_profile();
}

void out_of_memory() {
  static int handler_call_count = 0;
  const volatile std::size_t size = std::numeric_limits<std::size_t>::max() / 2;
  std::set_new_handler([] {
    if (++handler_call_count == 2) std::set_new_handler(nullptr);
  });
  require(operator new(size, std::nothrow) == nullptr&& handler_call_count == 2, "null, after two handler calls");
  require(static_cast<bool>(weft::recover([&] { last_block = operator new(size, alignment); })), "std::bad_alloc");
}

}  // namespace app

int main(int argc, char** argv) {
  return weft::test::run_scenario(
      argc, argv,
      {{"every_operator", app::every_operator}, {"sampled", app::sampled}, {"out_of_memory", app::out_of_memory}});
}
