// deny FEATURE COMMAND...: runs the command, and all that it starts, as on a kernel that lacks the feature or in a
// container that forbids it. `deny --list` names the features.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string_view>

#include "support/deny.hpp"

namespace {

struct denial {
  std::string_view feature;
  std::uint32_t call;
  std::uint32_t error;  // An old kernel says ENOSYS or EINVAL, and a container's filter EPERM.
  std::optional<std::uint32_t> third_argument = {};
};

constexpr std::uint32_t guard_install = 102;
constexpr std::array denials{
    denial{"membarrier", SYS_membarrier, EPERM},
    denial{"guard-regions", SYS_madvise, EINVAL, guard_install},
    denial{"pidfd", SYS_pidfd_open, EPERM},
    denial{"pidfd", SYS_pidfd_send_signal, EPERM},
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view wanted = argc > 1 ? argv[1] : "";
  std::string_view last;
  bool denied = false;
  for (const denial& each : denials) {
    if (wanted == "--list" && each.feature != last) {
      std::puts(each.feature.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
    } else if (wanted == each.feature && argc > 2) {
      weft::test::deny(each.call, each.error, each.third_argument);
      denied = true;
    }
    last = each.feature;
  }
  if (denied) {
    ::execvp(argv[2], argv + 2);
    std::perror(argv[2]);
    return 127;
  }
  weft::test::require(wanted == "--list", "deny FEATURE COMMAND..., or deny --list");
}
