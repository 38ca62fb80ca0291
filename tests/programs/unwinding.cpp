// Scenarios for the unwinder. It is compiled with -gsplit-dwarf, and also linked statically.
#include <link.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <semaphore>
#include <string>
#include <thread>

#include <weft/diag.hpp>
#include <weft/weft.hpp>

#include "support/scenario.hpp"

extern "C" void __register_frame(void* section);    // NOLINT(bugprone-reserved-identifier)
extern "C" void __deregister_frame(void* section);  // NOLINT(bugprone-reserved-identifier)

namespace app {

using namespace std::chrono_literals;
using weft::test::require;

[[gnu::always_inline]] inline void prevent_tail_call() { asm volatile("" ::: "memory"); }

constinit std::mutex registration_mutex;  // ThreadSanitizer does not see libgcc's own locks.

/// A function in memory that no module owns, which calls its argument. It has a registered unwind table.
class generated_caller {
 public:
  generated_caller() {
    require(code_ != MAP_FAILED, "a page for code");
    std::memcpy(code_, instructions.data(), instructions.size());
    __builtin___clear_cache(static_cast<char*>(code_), static_cast<char*>(code_) + instructions.size());
    require(::mprotect(code_, 4096, PROT_READ | PROT_EXEC) == 0, "an executable page");
    std::memcpy(&table_[32], static_cast<const void*>(&code_), sizeof code_);
    const std::scoped_lock lock(registration_mutex);
    __register_frame(&table_[24]);  // LLVM's libunwind takes an FDE, and libgcc starts at any entry.
  }
  generated_caller(const generated_caller&) = delete;
  generated_caller& operator=(const generated_caller&) = delete;
  ~generated_caller() {
    const std::scoped_lock lock(registration_mutex);
    __deregister_frame(&table_[24]);
    ::munmap(code_, 4096);
  }

  [[gnu::noinline, gnu::no_sanitize("undefined")]] void call(void (*function)()) const {
    reinterpret_cast<void (*)(void (*)())>(code_)(function);
    prevent_tail_call();
  }

 private:
  // clang-format off
#if defined(__x86_64__)  // push %rbp; call *%rdi; pop %rbp; ret
  static constexpr std::array<unsigned char, 5> instructions{0x55, 0xff, 0xd7, 0x5d, 0xc3};
  static constexpr unsigned char sp = 7, fp = 6, return_column = 16;
#else  // stp x29, x30, [sp, #-16]!; blr x0; ldp x29, x30, [sp], #16; ret
  static constexpr std::array<unsigned char, 16> instructions{
      0xfd, 0x7b, 0xbf, 0xa9, 0x00, 0x00, 0x3f, 0xd6, 0xfd, 0x7b, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6};
  static constexpr unsigned char sp = 31, fp = 29, return_column = 30;
#endif
  alignas(8) std::array<unsigned char, 60> table_{
      20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, return_column, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,  // The CIE.
      28, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, instructions.size(), 0, 0, 0, 0, 0, 0, 0,  // The FDE's header.
      0x0c, sp, 16, 0x80 | fp, 2, 0x80 | return_column, 1, 0};  // The rules that hold during the call.
  // clang-format on
  void* code_ = ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

[[gnu::noinline]] void throw_integer() { throw 1; }

[[gnu::noinline]] void throw_and_catch(const generated_caller& caller) {
  try {
    caller.call(throw_integer);
    require(false, "an exception");
  } catch (int value) {
    require(value == 1, "the thrown value");
  }
}

[[gnu::noinline]] void throw_until(const std::atomic<bool>& stop) {
  while (!stop) throw_and_catch(generated_caller());
}

void print_stack() { std::fputs(weft::diag::stack().c_str(), stdout); }

void registered_frames() {
  generated_caller().call(print_stack);
  prevent_tail_call();
}

/// Hangs if a throw or a traceback takes the dynamic loader's lock.
void loader_lock_is_held() {
  static std::binary_semaphore is_locked(0);
  static std::binary_semaphore may_unlock(0);
  const generated_caller caller;
  std::thread holder([] {
    const auto hold_lock = [](dl_phdr_info*, std::size_t, void*) {
      is_locked.release();
      may_unlock.acquire();
      return 1;
    };
    ::dl_iterate_phdr(hold_lock, nullptr);
  });
  is_locked.acquire();
#ifndef _LIBCPP_VERSION  // LLVM's libunwind has its own lookup.
  throw_and_catch(caller);
#endif
  require(weft::diag::callers().at(0).function == "app::loader_lock_is_held", "the caller's name");
  may_unlock.release();
  holder.join();
}

void profile_while_throwing() {
  weft::run([] {
    std::string output;
    weft::diag::recording profile = weft::diag::start_cpu_profile(output, 1000).value();
    std::atomic<bool> stop = false;
    weft::wait_group group;
    for (int index = 0; index < 3; ++index) group.go([&] { throw_until(stop); });
    for (int whole_stack_count = 0; whole_stack_count < 10; weft::sleep(1ms)) {
      const std::string dump = weft::diag::all_stacks();
      const std::size_t thrower = dump.find("app::throw_integer");
      whole_stack_count += dump.find("app::throw_until", thrower) < dump.find("\n\n", thrower) ? 1 : 0;
    }
    stop = true;
    group.wait();
    profile.stop().value();
  });
}

void lambda_frame() {
  weft::run([] {
    weft::wait_group group;
    group.go([] {
      std::fputs(weft::diag::stack().c_str(), stdout);
      prevent_tail_call();
    });
  });
}

}  // namespace app

int main(int argc, char** argv) {
  return weft::test::run_scenario(argc, argv,
                                  {{"registered_frames", app::registered_frames},
                                   {"loader_lock_is_held", app::loader_lock_is_held},
                                   {"profile_while_throwing", app::profile_while_throwing},
                                   {"lambda_frame", app::lambda_frame}});
}
