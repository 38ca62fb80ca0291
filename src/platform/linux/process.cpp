#include "platform/process.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>

#include <array>

#include "platform/linux/system_call.hpp"
#include "weft/base/detail/fatal.hpp"
#include "weft/platform/detail/cpu.hpp"

namespace weft::detail::platform {
namespace {

constinit bool forked = false;  // Written only in a child, while it has one thread.

}  // namespace

int available_cpus() noexcept {
  const errno_guard saved_errno;
  std::array<cpu_set_t, 8> mask{};  // Room for 8192 processors, the most that Linux supports.
  return ::sched_getaffinity(::getpid(), sizeof mask, mask.data()) == 0 ? CPU_COUNT_S(sizeof mask, mask.data()) : 1;
}

std::optional<int> count_threads() noexcept {
  const errno_guard saved_errno;
  struct stat folder = {};
  if (::stat("/proc/self/task", &folder) != 0) {
    return std::nullopt;
  }
  return static_cast<int>(folder.st_nlink) - 2;  // A link for each thread, beside the usual two.
}

void pin_module() noexcept {
  const errno_guard saved_errno;
  Dl_info symbol{};
  void* module = nullptr;
  if (::dladdr1(&forked, &symbol, &module, RTLD_DL_LINKMAP) != 0) {
    const char* const name = static_cast<link_map*>(module)->l_name;
    if (*name != '\0') {  // The program itself has no name, and is never unloaded.
      ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
  }
}

void watch_for_fork() noexcept {
  ::pthread_atfork(nullptr, nullptr, [] {
    forked = true;
    this_thread_state().worker = nullptr;
  });
}

bool is_forked_child() noexcept { return forked; }

void refuse_forked_child() noexcept {
  if (forked) {
    fatal("weft was used in the child of a fork; call exec there, or fork before weft's first use");
  }
}

}  // namespace weft::detail::platform
