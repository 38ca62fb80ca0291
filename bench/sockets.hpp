// What net.cpp and epoll_floor.cpp share.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include <weft/net.hpp>
#include <weft/os.hpp>

namespace bench {

/// The address "-" stands for a listening socket on the standard input.
inline weft::net::listener listen(std::string_view address) {
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {  // Go does this as it starts.
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  return (address == "-" ? weft::net::adopt_listener(STDIN_FILENO) : weft::net::listen("tcp", address)).value();
}

/// Runs a server command of this program in a child process, so that a connection takes one descriptor in each.
inline weft::os::process start_server(const std::string& command_name, const weft::net::listener& listener) {
  const weft::os::file socket = weft::os::adopt(::fcntl(listener.native_handle(), F_DUPFD_CLOEXEC, 0)).value();
  return weft::os::start({.args = {"/proc/self/exe", command_name, "-"}, .in = socket}).value();
}

}  // namespace bench
