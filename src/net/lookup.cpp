#include "net/lookup.hpp"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/settings.hpp"
#include "io/descriptor_resource.hpp"
#include "weft/chan/select.hpp"
#include "weft/context/semaphore.hpp"
#include "weft/net/address.hpp"
#include "weft/sched/go.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace detail {
namespace {

using address_list = std::vector<socket_address>;

bool is_number(std::string_view text) noexcept {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_hexadecimal_number(std::string_view text) noexcept {
  return text.starts_with("0x") && text.find_first_not_of("0123456789abcdef", 2) == std::string_view::npos;
}

/// Whether the resolver should be asked at all. It would take "1.2.3" or "0x7f000001" for an address, and send junk to
/// a server. RFC 6761 reserves the domain "invalid" for names that do not exist.
bool is_host_name(std::string_view name) noexcept {
  constexpr std::size_t longest_name = 253;
  constexpr std::size_t longest_label = 63;
  name.remove_suffix(name.ends_with('.') ? 1 : 0);
  if (name.size() > longest_name ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string_view::npos) {
    return false;
  }
  for (;;) {
    const std::string_view label = name.substr(0, name.find('.'));
    if (label.empty() || label.size() > longest_label || label.starts_with('-') || label.ends_with('-')) {
      return false;
    }
    if (label.size() == name.size()) {
      return !is_number(label) && !is_hexadecimal_number(label) && label != "invalid";
    }
    name.remove_prefix(label.size() + 1);
  }
}

result<address_list> ask_resolver(const network_kind& network, const std::string& name) {
  addrinfo hints{};
  hints.ai_family = network.family;
  hints.ai_socktype = network.type;
  addrinfo* first = nullptr;
  const int outcome = blocking([&] { return ::getaddrinfo(name.c_str(), nullptr, &hints, &first); });
  if (outcome == EAI_SYSTEM) {
    return static_cast<std::errc>(errno != 0 ? errno : EMFILE);  // glibc leaves it unset for a lack of descriptors.
  }
  if (outcome == EAI_NONAME || outcome == EAI_NODATA || outcome == EAI_ADDRFAMILY) {
    return errc::no_such_host;
  }
  if (outcome != 0) {
    return error(outcome == EAI_AGAIN ? std::errc::resource_unavailable_try_again : std::errc::io_error,
                 ::gai_strerror(outcome));
  }
  const defer free_answer{[&] { ::freeaddrinfo(first); }};
  address_list found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (const socket_address one(each->ai_addr, each->ai_addrlen); std::ranges::find(found, one) == found.end()) {
      found.push_back(one);
    }
  }
  return found;
}

/// The resolver cannot be interrupted, so it runs in a goroutine that a cancelled caller leaves behind.
result<address_list> look_up_name(const context& ctx, const network_kind& network, const std::string& name) {
  static semaphore& room = *new semaphore(128);  // Each lookup holds a thread and a socket.
  if (const result<void> admitted = room.acquire(ctx); !admitted) {
    return admitted.error();
  }
  std::unique_lock place(room, std::adopt_lock);
  if (!ctx.done()) {
    return ask_resolver(network, name);
  }
  const chan<result<address_list>> answer(1);
  go([answer, &network, name, place = std::move(place)] { answer.send(ask_resolver(network, name)); });
  return select(on_recv(answer, [](std::optional<result<address_list>> found) { return std::move(*found); }),
                on_recv(ctx.done(), [&] { return result<address_list>(ctx.error()); }));
}

result<address_list> look_up_host(const context& ctx, const network_kind& network, const std::string& host,
                                  address_use use) {
  if (const std::optional<socket_address> numeric = socket_address::of_ip(host)) {
    return address_list{*numeric};
  }
  const auto both = [](const char* first, const char* second) {
    return address_list{*socket_address::of_ip(first), *socket_address::of_ip(second)};
  };
  const std::string name = normalised(host);
  if (name.empty() && use == address_use::bind) {
    return both("::", "0.0.0.0");
  }
  if (name.empty() || name == "localhost" || name == "localhost.") {
    return both("127.0.0.1", "::1");
  }
  result<address_list> found = is_host_name(name) ? look_up_name(ctx, network, name) : errc::no_such_host;
  if (!found) {
    return in_operation("lookup " + host, found.error());
  }
  return found;
}

result<std::uint16_t> look_up_port(const network_kind& network, const std::string& port) {
  const std::string name = normalised(port);
  if (is_number(name) || name.starts_with('-')) {
    const int number = name.empty() ? 0 : parse_integer(name).value_or(-1);
    if (number < 0 || number > UINT16_MAX) {
      return error(std::errc::invalid_argument, "invalid port");
    }
    return static_cast<std::uint16_t>(number);
  }
  if (name == "http" || name == "https") {  // Small containers have no /etc/services.
    return static_cast<std::uint16_t>(name == "http" ? 80 : 443);
  }
  servent entry{};
  servent* found = nullptr;
  std::array<char, 1024> strings;
  blocking([&] {
    ::getservbyname_r(name.c_str(), network.is_tcp() ? "tcp" : "udp", &entry, strings.data(), strings.size(), &found);
  });
  if (found == nullptr) {
    return error(std::errc::invalid_argument, "unknown port");
  }
  return ntohs(static_cast<std::uint16_t>(entry.s_port));
}

}  // namespace

result<address_list> look_up(const context& ctx, const network_kind& network, std::string_view address,
                             address_use use) {
  if (network.family == AF_UNIX) {
    const result<socket_address> path = socket_address::of_path(address);
    return path ? result<address_list>(address_list{*path}) : path.error();
  }
  const result<net::host_port> parts = net::split_host_port(address);
  const result<std::uint16_t> port = parts ? look_up_port(network, parts->port) : parts.error();
  result<address_list> found = port ? look_up_host(ctx, network, parts->host, use) : port.error();
  if (!found) {
    return found;
  }
  std::erase_if(*found, [&](const socket_address& each) { return !network.allows(each.family()); });
  if (found->empty()) {
    return error(std::errc::address_family_not_supported, "no suitable address found");
  }
  for (socket_address& each : *found) {
    each.set_port(*port);
  }
  return found;
}

error at_address(std::string_view operation, std::string_view network, std::string_view address, const error& cause) {
  return in_operation(std::string(operation).append(" ").append(network).append(" ").append(address), cause);
}

}  // namespace detail

result<std::vector<std::string>> net::resolve(const context& ctx, std::string_view network, std::string_view address) {
  using namespace detail;
  const result<const network_kind*> kind = find_network(network);
  const result<address_list> found = kind ? look_up(ctx, **kind, address, address_use::connect) : kind.error();
  if (!found) {
    return at_address("resolve", network, address, found.error());
  }
  std::vector<std::string> texts;
  std::ranges::transform(*found, std::back_inserter(texts), &socket_address::text);
  return texts;
}

}  // namespace weft
