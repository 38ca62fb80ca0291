// Prometheus's text exposition format, version 0.0.4.
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "diag/output.hpp"
#include "diag/process_metrics.hpp"
#include "weft/diag/metrics.hpp"

namespace weft::detail {
namespace {

std::string prometheus_name(const diag::metric& one, bool is_counter) {
  std::string name = one.name.starts_with(process_metric_prefix) ? "" : "go_";
  for (const char c : one.name.substr(1)) {
    name += c == '/' || c == '-' || c == ':' ? '_' : c;
  }
  return is_counter ? name + "_total" : name;
}

template <class Number>
std::string prometheus_number(Number number) {
  if (std::isinf(static_cast<double>(number))) {
    return number > 0 ? "+Inf" : "-Inf";
  }
  std::array<char, 32> room{};
  return {room.data(), std::to_chars(room.data(), room.data() + room.size(), number).ptr};
}

template <class Number>
void append_series(std::string& text, const std::string& name, Number value) {
  text += name + " " + prometheus_number(value) + "\n";
}

void append_series(std::string& text, const std::string& name, const diag::histogram& value) {
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < value.counts.size(); ++i) {
    count += value.counts[i];
    if (const double limit = value.buckets.at(i + 1); !std::isinf(limit)) {
      append_series(text, name + "_bucket{le=\"" + prometheus_number(limit) + "\"}", count);
    }
  }
  append_series(text, name + "_bucket{le=\"+Inf\"}", count);
  append_series(text, name + "_sum", value.sum);
  append_series(text, name + "_count", count);
}

void append_metric(std::string& text, const diag::metric& one) {
  const bool is_histogram = std::holds_alternative<diag::histogram>(one.value);
  const std::string name = prometheus_name(one, one.cumulative && !is_histogram);
  text += "# HELP " + name + " ";
  for (const char c : one.description) {
    text += c == '\n' ? "\\n" : c == '\\' ? "\\\\" : std::string(1, c);
  }
  text += "\n# TYPE " + name + (is_histogram ? " histogram\n" : one.cumulative ? " counter\n" : " gauge\n");
  std::visit([&](const auto& value) { append_series(text, name, value); }, one.value);
}

}  // namespace
}  // namespace weft::detail

weft::result<void> weft::diag::write_prometheus(const io::writer& out) {
  std::string text;
  for (const metric& one : metrics()) {
    detail::append_metric(text, one);
  }
  return detail::write_out(out, text);
}
