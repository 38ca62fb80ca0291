#include "diag/process_metrics.hpp"

#include "platform/resource_usage.hpp"

namespace weft::detail {

// Each name maps to one that Prometheus's client libraries use.
void append_process_metrics(std::vector<diag::metric>& all) {
  const platform::resource_usage usage = platform::read_resource_usage();
  all.emplace_back("/process/cpu:seconds", "The user and system CPU time of the process.", true,
                   std::chrono::duration<double>(usage.cpu_time).count());
  const auto add_gauge = [&all](std::string_view name, std::string_view description,
                                std::optional<std::uint64_t> value) {
    if (value) {
      all.emplace_back(name, description, false, *value);
    }
  };
  add_gauge("/process/resident-memory:bytes", "The resident set size of the process.", usage.resident_bytes);
  add_gauge("/process/virtual-memory:bytes", "The address space of the process.", usage.virtual_bytes);
  add_gauge("/process/open:fds", "The open file descriptors.", usage.descriptor_count);
  add_gauge("/process/max:fds", "The limit on open file descriptors.", usage.descriptor_limit);
}

}  // namespace weft::detail
