#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace weft::http {

struct field {
  std::string name;
  std::string value;

  friend bool operator==(const field&, const field&) = default;
};

/// The fields of a header, in their order and spelling. Names are compared without regard to case. A change ends the
/// life of references and iterators.
class headers {
 public:
  headers() noexcept = default;
  headers(std::initializer_list<field> fields) : fields_(fields), size_(fields.size()) {}
  headers(const headers& other) : fields_(other.begin(), other.end()), size_(other.size_) {}
  headers(headers&& other) noexcept { swap(other); }
  headers& operator=(headers other) noexcept {
    swap(other);
    return *this;
  }
  ~headers() = default;

  /// The first value under this name, or an empty string.
  [[nodiscard]] const std::string& get(std::string_view name) const noexcept;
  [[nodiscard]] std::vector<std::string> values(std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const noexcept;

  /// Replaces all the values under this name.
  void set(std::string_view name, std::string_view value);
  void add(std::string_view name, std::string_view value);
  void erase(std::string_view name) noexcept;
  void clear() noexcept { size_ = 0; }

  [[nodiscard]] const field* begin() const noexcept { return fields_.data(); }
  [[nodiscard]] const field* end() const noexcept { return fields_.data() + size_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

 private:
  void swap(headers& other) noexcept {
    fields_.swap(other.fields_);
    std::swap(size_, other.size_);
  }
  [[nodiscard]] const field* find(std::string_view name) const noexcept;
  /// Erases the others that have the name of the last field.
  void erase_like_last() noexcept;

  std::vector<field> fields_;  ///< Those past `size_` are kept for their memory.
  std::size_t size_ = 0;
};

}  // namespace weft::http

#pragma GCC visibility pop
