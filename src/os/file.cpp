#include "weft/os/file.hpp"

#include <sys/stat.h>

#include <array>
#include <format>

#include "os/open_file.hpp"
#include "weft/sched/thread.hpp"

namespace weft::os {
namespace {

using detail::open_file;
using detail::platform::owned_descriptor;
using detail::platform::posix_call;

/// Repeats a blocking `call`, which is given the count so far, until that is `size` or the call moves nothing.
template <std::invocable<std::size_t> Call>
result<std::size_t> transfer_fully(const context& ctx, std::size_t size, Call call) {
  std::size_t done = 0;
  while (done < size) {
    const result<std::size_t> moved =
        ctx.error() ? ctx.error() : blocking([&] { return posix_call([&] { return call(done); }); });
    if (!moved) {
      return moved.error().with_transferred(done);
    }
    if (*moved == 0) {
      break;
    }
    done += *moved;
  }
  return done;
}

/// Wraps, so that the system refuses an offset that is out of range.
off_t offset_after(std::int64_t offset, std::size_t count) noexcept {
  return static_cast<off_t>(static_cast<std::uint64_t>(offset) + count);
}

result<std::int64_t> as_offset(const result<std::size_t>& count) {
  return count ? result<std::int64_t>(static_cast<std::int64_t>(*count)) : count.error();
}

result<file> open_from(int directory, std::string path, int flags, mode_t mode) {
  if (path.contains('\0')) {
    return detail::in_operation("open " + path, std::errc::invalid_argument);
  }
  return blocking([&]() -> result<file> {
    result<owned_descriptor> opened =
        detail::platform::posix_open([&] { return ::openat(directory, path.c_str(), flags | O_CLOEXEC, mode); });
    if (!opened) {
      return detail::in_operation("open " + path, opened.error());
    }
    return open_file::make(std::move(*opened), std::move(path));
  });
}

/// Never destroyed, so that the descriptor is not closed at exit.
template <int Number>
file standard_file(const char* name) {
  static const file& only = *new file(open_file::make(owned_descriptor(Number), name));
  return only;
}

}  // namespace

result<std::size_t> file::read_at(const context& ctx, io::bytes buffer, std::int64_t offset) const {
  return static_cast<open_file&>(core()).use("read", [&](int number) {
    const auto read_rest = [&](std::size_t done) {
      return ::pread(number, buffer.data() + done, buffer.size() - done, offset_after(offset, done));
    };
    return detail::count_or_end(transfer_fully(ctx, buffer.size(), read_rest), buffer.size());
  });
}

result<std::size_t> file::write_at(const context& ctx, io::const_bytes data, std::int64_t offset) const {
  return static_cast<open_file&>(core()).use("write", [&](int number) -> result<std::size_t> {
    if ((::fcntl(number, F_GETFL) & O_APPEND) != 0) {  // Linux would append, whatever the offset.
      return error(std::errc::invalid_argument, "write_at on a file that was opened with O_APPEND");
    }
    result<std::size_t> count = transfer_fully(ctx, data.size(), [&](std::size_t done) {
      return ::pwrite(number, data.data() + done, data.size() - done, offset_after(offset, done));
    });
    if (count && *count < data.size()) {
      return error(std::errc::io_error, "short write").with_transferred(*count);
    }
    return count;
  });
}

result<std::int64_t> file::seek(std::int64_t offset, int whence) const {
  return as_offset(static_cast<open_file&>(core()).use(
      "seek", [&](int number) { return posix_call([&] { return ::lseek(number, offset, whence); }); }));
}

result<std::int64_t> file::size() const {
  return as_offset(static_cast<open_file&>(core()).use("stat", [](int number) {
    struct stat status = {};
    return blocking([&] { return posix_call([&] { return ::fstat(number, &status) == 0 ? status.st_size : -1; }); });
  }));
}

result<void> file::truncate(std::int64_t size) const {
  return static_cast<open_file&>(core()).use("truncate", [size](int number) -> result<void> {
    return blocking([&] { return posix_call([&] { return ::ftruncate(number, size); }); }).error();
  });
}

result<void> file::sync() const {
  return static_cast<open_file&>(core()).use("sync", [](int number) -> result<void> {
    return blocking([&] { return posix_call([&] { return ::fsync(number); }); }).error();
  });
}

std::string file::name() const { return static_cast<open_file&>(core()).subject(); }

result<file> open(detail::path_view path, int flags, mode_t mode) {
  return open_from(AT_FDCWD, std::string(path), flags, mode);
}

result<file> open_at(const file& directory, detail::path_view path, int flags, mode_t mode) {
  auto& base = static_cast<open_file&>(detail::handle_access::require_core(directory));
  return base.use("in", [&](int number) { return open_from(number, std::string(path), flags, mode); });
}

result<file> adopt(int descriptor, std::string name) {
  if (name.empty()) {
    name = std::format("descriptor {}", descriptor);
  }
  if (const auto is_open = posix_call([&] { return ::fcntl(descriptor, F_GETFD); }); !is_open) {
    return detail::in_operation("adopt " + name, is_open.error());
  }
  return open_file::make(owned_descriptor(descriptor), std::move(name));
}

result<pipe_ends> pipe() {
  std::array<int, 2> ends{};
  result<void> made = detail::start_poller();
  if (made) {
    made = posix_call([&] { return ::pipe2(ends.data(), O_CLOEXEC); }).error();
  }
  if (!made) {
    return detail::in_operation("pipe", made.error());
  }
  owned_descriptor reader(ends[0]);
  owned_descriptor writer(ends[1]);
  return pipe_ends{open_file::make(std::move(reader), "|0"), open_file::make(std::move(writer), "|1")};
}

file standard_input() { return standard_file<STDIN_FILENO>("/dev/stdin"); }
file standard_output() { return standard_file<STDOUT_FILENO>("/dev/stdout"); }
file standard_error() { return standard_file<STDERR_FILENO>("/dev/stderr"); }

}  // namespace weft::os
