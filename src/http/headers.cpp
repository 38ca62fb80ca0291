#include "weft/http/headers.hpp"

#include <algorithm>

#include "http/text.hpp"

namespace weft {

const std::string& detail::empty_text() noexcept {
  static const std::string& empty = *new std::string;  // Goroutines may outlive static objects.
  return empty;
}

void detail::append_field(std::string& head, std::string_view name, std::string_view value) {
  const std::size_t start = head.size();
  head.resize(start + name.size() + value.size() + 4);
  char* next = std::copy_n(": ", 2, std::copy(name.begin(), name.end(), &head[start]));
  next = std::replace_copy_if(value.begin(), value.end(), next, [](char one) { return is_control(one); }, ' ');
  std::copy_n("\r\n", 2, next);
}

void detail::append_last_chunk(std::string& output, const http::headers& trailer) {
  output += "0\r\n";
  for (const auto& [name, value] : trailer) {
    if (is_token(name)) {
      append_field(output, name, value);
    }
  }
  output += "\r\n";
}

namespace http {

const field* headers::find(std::string_view name) const noexcept {
  return std::find_if(begin(), end(), [name](const field& one) { return detail::same_word(one.name, name); });
}

bool headers::contains(std::string_view name) const noexcept { return find(name) != end(); }

const std::string& headers::get(std::string_view name) const noexcept {
  const field* const found = find(name);
  return found != end() ? found->value : detail::empty_text();
}

std::vector<std::string> headers::values(std::string_view name) const {
  std::vector<std::string> found;
  for (const field& one : *this) {
    if (detail::same_word(one.name, name)) {
      found.push_back(one.value);
    }
  }
  return found;
}

// The arguments may be views of fields, so they are copied before anything moves.
void headers::add(std::string_view name, std::string_view value) {
  if (size_ < fields_.size()) {
    fields_[size_].name = name;
    fields_[size_].value = value;
  } else {
    constexpr std::size_t usual_count = 8;
    field added{std::string(name), std::string(value)};
    fields_.reserve(usual_count);
    fields_.push_back(std::move(added));
  }
  ++size_;
}

void headers::set(std::string_view name, std::string_view value) {
  add(name, value);
  erase_like_last();
}

void headers::erase(std::string_view name) noexcept {
  if (const field* const first = find(name); first != end()) {
    const auto index = static_cast<std::ptrdiff_t>(first - begin());
    std::rotate(fields_.begin() + index, fields_.begin() + index + 1,
                fields_.begin() + static_cast<std::ptrdiff_t>(size_));
    erase_like_last();
    --size_;
  }
}

void headers::erase_like_last() noexcept {
  field& last = fields_[size_ - 1];
  std::size_t kept = 0;
  for (std::size_t i = 0; i < size_; ++i) {
    if (&fields_[i] == &last || !detail::same_word(fields_[i].name, last.name)) {
      if (kept != i) {
        std::swap(fields_[kept], fields_[i]);
      }
      ++kept;
    }
  }
  size_ = kept;
}

}  // namespace http
}  // namespace weft
