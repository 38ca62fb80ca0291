#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <utility>

#pragma GCC visibility push(default)

namespace weft::detail {

/// The base of objects whose identity is their address.
class immovable {
 public:
  immovable(const immovable&) = delete;
  immovable& operator=(const immovable&) = delete;

 protected:
  constexpr immovable() noexcept = default;
  ~immovable() = default;
};

/// A reference count that starts at one.
class ref_count {
 public:
  /// Relaxed: the caller's own reference keeps the count above zero.
  void add(std::size_t n = 1) noexcept { count_.fetch_add(n, std::memory_order_relaxed); }

  /// For a caller that holds no reference and knows only that the memory is still there.
  [[nodiscard]] bool add_unless_zero() noexcept {
    std::size_t seen = count_.load(std::memory_order_relaxed);
    while (seen != 0 && !count_.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed)) {
    }
    return seen != 0;
  }

  [[nodiscard]] bool is_held() const noexcept { return count_.load(std::memory_order_relaxed) != 0; }

  /// For a holder of a reference. If it is the only one, the caller sees all that the earlier holders wrote.
  [[nodiscard]] bool is_unique() const noexcept { return count_.load(std::memory_order_acquire) == 1; }

  /// True for the last reference, whose holder then sees all that the others wrote.
  /// Only that one acquires, so dropping a handle hides no race from ThreadSanitizer.
  [[nodiscard]] bool drop() noexcept {
    return count_.fetch_sub(1, std::memory_order_release) == 1 && count_.load(std::memory_order_acquire) == 0;
  }

 private:
  std::atomic<std::size_t> count_{1};
};

/// The shared state behind a handle.
class counted : immovable {
 public:
  void retain() noexcept { references_.add(); }
  [[nodiscard]] bool try_retain() noexcept { return references_.add_unless_zero(); }

  [[nodiscard]] bool is_unique() const noexcept { return references_.is_unique(); }

  void release() noexcept {
    if (drop()) {
      dispose();
    }
  }

  /// `release` in two steps, for a caller that frees a chain in a loop.
  [[nodiscard]] bool drop() noexcept { return references_.drop(); }

 protected:
  counted() noexcept = default;
  virtual ~counted() = default;

 private:
  /// Calls `unreferenced`. Deep inside other such calls it leaves that to the outermost, so a chain needs no deep
  /// stack.
  void dispose() noexcept;
  virtual void unreferenced() noexcept { delete this; }

  ref_count references_;
};

/// An owning pointer to a `counted`, or null.
template <class T>
class ref {
 public:
  constexpr ref() noexcept = default;
  /// Takes over a reference that the caller holds.
  explicit ref(T* adopted) noexcept : object_(adopted) {}
  ref(const ref& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) {
      object_->retain();
    }
  }
  ref(ref&& other) noexcept : object_(other.detach()) {}
  ref& operator=(ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~ref() {
    if (object_ != nullptr) {
      object_->release();
    }
  }

  /// Gives the reference to the caller.
  T* detach() noexcept { return std::exchange(object_, nullptr); }

  [[nodiscard]] T* get() const noexcept { return object_; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }

  [[nodiscard]] std::size_t hash() const noexcept { return std::hash<T*>{}(object_); }
  friend bool operator==(const ref&, const ref&) noexcept = default;
  friend auto operator<=>(const ref& a, const ref& b) noexcept { return std::compare_three_way{}(a.get(), b.get()); }

 private:
  T* object_ = nullptr;
};

/// What `std::hash` derives from for a handle.
struct handle_hash {
  template <class Handle>
    requires requires(const Handle& handle) { handle.hash(); }
  [[nodiscard]] std::size_t operator()(const Handle& handle) const noexcept {
    return handle.hash();
  }
};

}  // namespace weft::detail

#pragma GCC visibility pop
