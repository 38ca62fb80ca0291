#include "weft/diag/labels.hpp"

#include <algorithm>

#include "sched/labels.hpp"

namespace weft::diag {

label_scope::label_scope(std::span<const label> labels) {
  const auto has_key = [](std::span<const label> range, std::string_view key) {
    return std::ranges::contains(range, key.substr(0, detail::max_label_text_size),
                                 [](const label& each) { return each.key.substr(0, detail::max_label_text_size); });
  };
  detail::label_buffer merged;
  std::string_view within_limit;
  const auto append = [&](std::string_view key, std::string_view value) {
    merged.append(key, value);
    within_limit = merged.get_text().size() <= detail::max_label_set_size ? merged.get_text() : within_limit;
  };
  detail::for_each_label(detail::get_own_labels(), [&](std::string_view key, std::string_view value) {
    if (!has_key(labels, key)) {
      append(key, value);
    }
  });
  for (std::size_t i = 0; i < labels.size() && within_limit.size() == merged.get_text().size(); ++i) {
    if (!has_key(labels.subspan(i + 1), labels[i].key)) {
      append(labels[i].key, labels[i].value);
    }
  }
  previous_ = detail::exchange_own_labels(detail::ref(new detail::label_set(within_limit))).detach();
}

label_scope::~label_scope() { detail::exchange_own_labels(detail::ref(previous_)); }

std::optional<std::string> get_label(std::string_view key) {
  std::optional<std::string> found;
  detail::for_each_label(detail::get_own_labels(), [&](std::string_view own_key, std::string_view value) {
    if (own_key == key.substr(0, detail::max_label_text_size)) {
      found = value;
    }
  });
  return found;
}

}  // namespace weft::diag
