#include "http/date.hpp"

#include <array>
#include <cstdio>

#include "http/text.hpp"

namespace weft::detail {
namespace {

// strftime and strptime would use the locale's names.
constexpr std::array weekday_abbreviations{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
constexpr std::array month_abbreviations{"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                         "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
constexpr std::chrono::year min_year(1601);

/// The number at the start of `token`, if it has `min_digits` to `max_digits` digits.
std::optional<unsigned> parse_leading_number(std::string_view token, std::size_t min_digits,
                                             std::size_t max_digits) noexcept {
  const std::string_view digits = token.substr(0, token.find_first_not_of("0123456789"));
  if (digits.size() < min_digits || digits.size() > max_digits) {
    return std::nullopt;
  }
  return static_cast<unsigned>(parse_count(digits).value_or(0));
}

std::optional<std::chrono::seconds> parse_time_of_day(std::string_view token) noexcept {
  const std::optional<unsigned> hour = parse_leading_number(take_until(token, ':'), 1, 2);
  const std::optional<unsigned> minute = parse_leading_number(take_until(token, ':'), 1, 2);
  const std::optional<unsigned> second = parse_leading_number(token, 1, 2);
  if (!hour || !minute || !second || *hour > 23 || *minute > 59 || *second > 59) {
    return std::nullopt;
  }
  return std::chrono::seconds((*hour * 60 + *minute) * 60 + *second);
}

std::optional<unsigned> parse_month(std::string_view token) noexcept {
  for (unsigned index = 0; index < month_abbreviations.size(); ++index) {
    if (same_word(token.substr(0, 3), month_abbreviations[index])) {
      return index + 1;
    }
  }
  return std::nullopt;
}

/// Stores `parsed` in `slot` if that is empty. True if it stored a value.
template <class T>
bool assign_if_empty(std::optional<T>& slot, std::optional<T> parsed) noexcept {
  return !slot && (slot = parsed).has_value();
}

}  // namespace

std::string format_http_date(std::chrono::sys_seconds time) {
  using namespace std::chrono;
  time = std::clamp<sys_seconds>(time, sys_days(min_year / 1 / 1), sys_days(year(10000) / 1 / 1) - seconds(1));
  const sys_days midnight = floor<days>(time);
  const year_month_day date(midnight);
  const hh_mm_ss clock(time - midnight);
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), "%s, %02u %s %04d %02d:%02d:%02d GMT",
                weekday_abbreviations[weekday(midnight).c_encoding()], unsigned{date.day()},
                month_abbreviations[unsigned{date.month()} - 1], int{date.year()},
                static_cast<int>(clock.hours().count()), static_cast<int>(clock.minutes().count()),
                static_cast<int>(clock.seconds().count()));
  return text.data();
}

std::optional<std::chrono::sys_seconds> parse_http_date(std::string_view text) noexcept {
  static constexpr character_set date_characters(":");
  std::optional<std::chrono::seconds> time;
  std::optional<unsigned> day;
  std::optional<unsigned> month;
  std::optional<unsigned> year;
  while (!text.empty()) {
    const std::string_view token(text.begin(), std::ranges::find_if_not(text, std::cref(date_characters)));
    text.remove_prefix(std::min(token.size() + 1, text.size()));
    if (!assign_if_empty(time, parse_time_of_day(token)) && !assign_if_empty(day, parse_leading_number(token, 1, 2)) &&
        !assign_if_empty(month, parse_month(token))) {
      assign_if_empty(year, parse_leading_number(token, 2, 4));
    }
  }
  if (!time || !day || !month || !year) {
    return std::nullopt;
  }
  const unsigned century = *year < 70 ? 2000 : (*year < 100 ? 1900 : 0);
  const auto date =
      std::chrono::year(static_cast<int>(century + *year)) / std::chrono::month(*month) / std::chrono::day(*day);
  if (!date.ok() || date.year() < min_year) {
    return std::nullopt;
  }
  return std::chrono::sys_days(date) + *time;
}

}  // namespace weft::detail
