#include "events/label_set.hpp"

#include <cstdint>
#include <cstring>

namespace weft::detail {

void label_buffer::append(std::string_view key, std::string_view value) noexcept {
  key = key.substr(0, max_label_text_size);
  value = value.substr(0, max_label_text_size);
  if (2 * sizeof(std::uint16_t) + key.size() + value.size() > bytes_.size() - size_) {
    return;
  }
  for (const std::string_view text : {key, value}) {
    const auto text_size = static_cast<std::uint16_t>(text.size());
    std::memcpy(bytes_.data() + size_, &text_size, sizeof text_size);
    size_ += sizeof text_size;
    size_ += text.copy(bytes_.data() + size_, text_size);
  }
}

void label_buffer::append_encoded(std::string_view encoded) noexcept {
  for_each_label(encoded, [this](std::string_view key, std::string_view value) { append(key, value); });
}

// A crash report may pass bytes from a corrupt heap, so the sizes are not trusted.
std::string_view take_label_text(std::string_view& encoded) noexcept {
  std::uint16_t text_size = 0;
  encoded.remove_prefix(encoded.copy(reinterpret_cast<char*>(&text_size), sizeof text_size));
  const std::string_view text = encoded.substr(0, text_size);
  encoded.remove_prefix(text.size());
  return text;
}

}  // namespace weft::detail
