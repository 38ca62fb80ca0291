#include <alloca.h>
#include <gtest/gtest.h>
#include <unistd.h>
#include <unwind.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <vector>

#include "support/build.hpp"
#include "support/child.hpp"
#include "support/text.hpp"
#include "unwind/call_stack.hpp"
#include "unwind/interval_map.hpp"

namespace weft::test {
namespace {

std::vector<std::string> get_unwinding_programs() {
#ifdef WEFT_TEST_STATIC_PROGRAM
  return {"unwinding", "unwinding_static"};
#else
  return {"unwinding"};
#endif
}

TEST(Unwinder, ThrowsAndTracebacksDoNotTakeTheLoaderLock) {
  for (const std::string& program : get_unwinding_programs()) {
    EXPECT_TRUE(run_program(program, {"loader_lock_is_held"}).succeeded());
  }
}

#ifndef _LIBCPP_VERSION  // LLVM's libunwind keeps registered frames to itself.
TEST(Unwinder, CrossesRegisteredFrames) {
  for (const std::string& program : get_unwinding_programs()) {
    EXPECT_TRUE(shows(run_program(program, {"registered_frames"}).out,
                      "^\\?\\?\\(\\)\n.* pc=0x.*\napp::generated_caller::call.*\n.*\napp::registered_frames"));
  }
}

TEST(Unwinder, ProfilesAndDumpsAProgramThatThrows) {
  for (const std::string& program : get_unwinding_programs()) {
    EXPECT_TRUE(run_program(program, {"profile_while_throwing"}, {"GOMAXPROCS=2"}).succeeded());
  }
}
#endif

TEST(Symbols, SplitDwarfKeepsTheLambdaOfAGoroutine) {
  const child_result child = run_program("unwinding", {"lambda_frame"}, {"GOTRACEBACK"});
  EXPECT_TRUE(shows(child.out, "running]:\napp::lambda_frame\\(\\)::.*\n\t.*unwinding\\.cpp:[1-9]"));
  EXPECT_FALSE(shows(child.out, "^weft::"));
}

TEST(Symbols, CompressedDebugSectionsGiveLines) {
  for (const std::string format : {"zlib", "zstd"}) {
    const std::string copy = WEFT_TEST_PROGRAMS "/unwinding." + format + std::to_string(::getpid());
    ASSERT_TRUE(run_program("/usr/bin/env", {WEFT_TEST_OBJCOPY, "--compress-debug-sections=" + format,
                                             WEFT_TEST_PROGRAMS "/unwinding", copy})
                    .succeeded());
    EXPECT_TRUE(shows(run_program(copy, {"lambda_frame"}).out, "unwinding\\.cpp:[1-9]")) << format;
    std::filesystem::remove(copy);
  }
}

[[gnu::noinline]] void compare_with_runtime_unwinder() {
  std::vector<std::uintptr_t> expected;
  const auto add_frame = [](_Unwind_Context* frame, void* data) {
    auto& pcs = *static_cast<std::vector<std::uintptr_t>*>(data);
    int is_interrupted = 0;
    const std::uintptr_t pc = _Unwind_GetIPInfo(frame, &is_interrupted);
    if (is_interrupted != 0) {
      pcs.back() = pc + 1;  // It replaces the signal trampoline.
    } else if (pc != 0) {
      pcs.push_back(pc);
    }
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(add_frame, &expected);
  detail::call_stack stack;
  detail::capture_stack(stack, detail::stack_extent::innermost);
  ASSERT_GT(stack.size, 5U);
  // The first address is that of each call above.
  EXPECT_EQ(std::vector(stack.frames().begin() + 1, stack.frames().end()),
            std::vector(expected.begin() + 1, expected.end()));
}

/// The compiler describes a frame that is realigned and has a variable size with DWARF expressions.
[[gnu::noinline]] void call_from_realigned_frame(std::size_t size, void (*function)()) {
  alignas(256) char aligned = 0;
  void* const variable = alloca(size);
  asm volatile("" : : "r"(&aligned), "r"(variable) : "memory");
  function();
  asm volatile("" ::: "memory");
}

TEST(Unwinder, AgreesWithThatOfTheRuntime) {
  call_from_realigned_frame(static_cast<std::size_t>(::getpid() % 1000), [] {
    std::array<int, 2> values{};
    std::qsort(values.data(), values.size(), sizeof(int), [](const void*, const void*) {
      compare_with_runtime_unwinder();
      return 0;
    });
  });
#if !WEFT_TEST_TSAN && \
    !defined(_LIBCPP_VERSION)  // They report `malloc` in a handler, and another address for its caller.
  const auto previous = std::signal(SIGUSR1, [](int) { compare_with_runtime_unwinder(); });
  call_from_realigned_frame(64, [] { std::raise(SIGUSR1); });
  std::signal(SIGUSR1, previous);
#endif
}

TEST(IntervalMap, MatchesAModelUnderRandomInsertsAndErases) {
  constinit static detail::interval_map map;
  constexpr std::uintptr_t stride = std::uintptr_t{1} << 30U;  // So the intervals share buckets.
  std::array<detail::address_interval, 16> model{};
  std::mt19937_64 random(7);
  for (int step = 0; step < 2000; ++step) {
    const std::size_t index = random() % model.size();
    if (model[index].end != 0) {
      map.erase(std::exchange(model[index], {}), index);
    } else {
      const std::uintptr_t begin = index * stride + random() % 5000;
      model[index] = {begin, begin + 1 + (step == 0 ? stride / 2 : random() % 5000)};
      ASSERT_TRUE(map.insert(model[index], index));
    }
    for (std::size_t probed = 0; probed < model.size(); ++probed) {
      for (const std::uintptr_t address : {probed * stride + random() % 10'000, model[probed].end - 1}) {
        ASSERT_EQ(map.find(address), model[probed].contains(address) ? std::optional(probed) : std::nullopt);
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
