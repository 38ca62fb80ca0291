#include "gc/audit.hpp"

#include <array>
#include <charconv>
#include <string_view>

#include "base/check.hpp"
#include "gc/roots.hpp"
#include "gc/shade.hpp"

namespace weft::detail::managed {
namespace {

class hexadecimal {
 public:
  explicit hexadecimal(word value) noexcept
      : end_(std::to_chars(digits_.begin() + 2, digits_.end(), value, 16).ptr - digits_.data()) {}

  operator std::string_view() const noexcept { return {digits_.data(), static_cast<std::size_t>(end_)}; }

 private:
  std::array<char, 18> digits_{'0', 'x'};
  std::ptrdiff_t end_;
};

/// `slot` is the address to report for the first word: for a shadow slot, that of its root.
void audit_words(const colour_set& colours, grey words, word slot) noexcept {
  for (const word* next = words.begin; next != words.end; ++next, slot += sizeof(word)) {
    const word value = load_word(next);
    const object_location to = looks_like_pointer(value) ? heap.finder().find(value & address_mask) : object_location();
    if (to.owner == nullptr || !colours.is_white(to.state())) {
      continue;
    }
    const object_location from = heap.finder().find(slot);
    const bool is_root = from.owner == nullptr;
    const word owner = is_root ? slot : reinterpret_cast<word>(from.start());
    die({"runtime: the ", is_root ? "root" : "marked object", " at ", hexadecimal(owner), " points, at offset ",
         decimal(slot - owner), ", to the unmarked object at ", hexadecimal(reinterpret_cast<word>(to.start())), " of ",
         decimal(to.owner->size), " bytes\nfatal error: checkmark found unmarked object\n"});
  }
}

}  // namespace

void audit_marks(const mutator& self) noexcept {
  for (std::size_t region = 0; region < root_region_count(); ++region) {
    root_runs runs(region);
    for (grey run = runs.next(); run.begin != run.end; run = runs.next()) {
      audit_words(self.colours, run, runs.get_slot_address(run.begin));
    }
  }
  for (std::size_t page = 0; page < heap.pages().mapped_bytes() / page_bytes;) {
    const span* const current = heap.finder().by_page[page].load(std::memory_order_acquire);
    page += current != nullptr ? current->pages : 1;
    for (std::size_t index = 0; current != nullptr && current->scanned && index < current->count; ++index) {
      if (current->state(index) == self.colours.old || current->state(index) == self.colours.young) {
        audit_words(self.colours, get_words(current->slot(index), current->size),
                    reinterpret_cast<word>(current->slot(index)));
      }
    }
  }
}

}  // namespace weft::detail::managed
