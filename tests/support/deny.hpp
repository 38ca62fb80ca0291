#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "support/scenario.hpp"

namespace weft::test {

/// Has a system call fail in this process and its children, as an old kernel or a container's profile would.
inline void deny(std::uint32_t call, std::uint32_t error, std::optional<std::uint32_t> third_argument = {}) {
  constexpr std::uint16_t load = BPF_LD | BPF_W | BPF_ABS;
  constexpr std::uint16_t if_equal = BPF_JMP | BPF_JEQ | BPF_K;
  constexpr std::uint32_t third_place = offsetof(seccomp_data, args) + 2 * sizeof(std::uint64_t);
  const std::uint8_t if_other_argument = third_argument ? 1 : 0;
  auto filter = std::to_array<sock_filter>({
      {load, 0, 0, offsetof(seccomp_data, nr)},
      {if_equal, 0, 3, call},
      {load, 0, 0, third_place},
      {if_equal, 0, if_other_argument, third_argument.value_or(0)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  });
  const sock_fprog program{static_cast<std::uint16_t>(filter.size()), filter.data()};
  require(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no new privileges");
  require(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "a seccomp filter");

  // With these arguments each call does nothing, and would give another answer.
  const long answer = ::syscall(call, 0L, 0L, long{third_argument.value_or(0)}, 0L, 0L, 0L);
  require(answer == -1 && errno == static_cast<int>(error), "the call to be denied");
}

}  // namespace weft::test
