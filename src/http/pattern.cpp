#include "http/pattern.hpp"

#include <algorithm>

#include "http/text.hpp"
#include "http/url.hpp"
#include "weft/base/panic.hpp"

namespace weft::detail {
namespace {

using segment_match = route_pattern::match;

[[noreturn]] void refuse_pattern(const route_pattern& pattern, std::string_view why) {
  panic("http: invalid pattern \"" + pattern.text + "\": " + std::string(why));
}

route_pattern::segment parse_segment(const route_pattern& pattern, std::string_view text, bool is_last) {
  if (text.find_first_of("{}") == std::string_view::npos) {
    if ((text.empty() && !is_last) || text == "." || text == "..") {
      refuse_pattern(pattern, "a path with an empty or a dot segment can never match");
    }
    return {text.empty() ? segment_match::rest : segment_match::literal, unescaped(text)};
  }
  if (!text.starts_with('{') || !text.ends_with('}')) {
    refuse_pattern(pattern, "a wildcard must be a whole segment");
  }
  std::string_view name = text.substr(1, text.size() - 2);
  const bool takes_rest = name.ends_with("...");
  if ((takes_rest || name == "$") && !is_last) {
    refuse_pattern(pattern, std::string(text) + " must be at the end");
  }
  if (name == "$") {
    return {segment_match::literal, ""};
  }
  name.remove_suffix(takes_rest ? 3 : 0);
  if (name.empty() || !character_set("_").covers(name) || parse_count(name.substr(0, 1))) {
    refuse_pattern(pattern, "the name of a wildcard must be an identifier");
  }
  for (const route_pattern::segment& earlier : pattern.segments) {
    if (earlier.kind != segment_match::literal && earlier.text == name) {
      refuse_pattern(pattern, "two wildcards have one name");
    }
  }
  return {takes_rest ? segment_match::rest : segment_match::one, std::string(name)};
}

/// How the requests of one pattern relate to those of another. It is built up part by part.
struct overlap {
  bool disjoint = false;
  bool first_has_more = false;
  bool second_has_more = false;

  void add(bool same, bool first_covers, bool second_covers) noexcept {
    if (!same) {
      first_has_more = first_has_more || first_covers;
      second_has_more = second_has_more || second_covers;
      disjoint = disjoint || (!first_covers && !second_covers);
    }
  }
};

bool method_covers(std::string_view wide, std::string_view narrow) {
  return wide.empty() || (wide == "GET" && narrow == "HEAD");
}

bool segment_covers(const route_pattern::segment& wide, const route_pattern::segment& narrow) {
  return wide.kind == segment_match::rest ||
         (wide.kind == segment_match::one && narrow.kind == segment_match::literal && !narrow.text.empty());
}

}  // namespace

route_pattern::route_pattern(std::string_view given) : text(without_blanks(given)) {
  std::string_view rest = text;
  if (const std::size_t blank = rest.find_first_of(" \t"); blank < rest.find('/')) {
    method = rest.substr(0, blank);
    rest = without_blanks(rest.substr(blank));
    if (!is_token(method)) {
      refuse_pattern(*this, "bad method");
    }
    if (std::any_of(method.begin(), method.end(), [](char one) { return one >= 'a' && one <= 'z'; })) {
      refuse_pattern(*this, "a method is written in capitals");
    }
  }
  if (!rest.contains('/')) {
    refuse_pattern(*this, "the path must start with a slash");
  }
  host = take_until(rest, '/');
  if (!host_characters.covers(host) || (host.contains(':') && !host.ends_with(']'))) {
    refuse_pattern(*this, "what is before the first slash must be a host, without a port");
  }
  std::transform(host.begin(), host.end(), host.begin(), ascii_lower);
  for (bool is_last = false; !is_last;) {
    is_last = !rest.contains('/');
    segments.push_back(parse_segment(*this, take_until(rest, '/'), is_last));
  }
}

bool route_pattern::conflicts_with(const route_pattern& other) const {
  if (host != other.host) {
    return false;  // Either they are disjoint, or the one with a host wins.
  }
  overlap found;
  found.add(method == other.method, method_covers(method, other.method), method_covers(other.method, method));
  const std::size_t common = std::min(segments.size(), other.segments.size());
  for (std::size_t i = 0; i < common; ++i) {
    const segment& own = segments[i];
    const segment& its = other.segments[i];
    const bool same = own.kind == its.kind && (own.kind != match::literal || own.text == its.text);
    found.add(same, segment_covers(own, its), segment_covers(its, own));
  }
  const route_pattern& shorter = segments.size() == common ? *this : other;
  const bool lengths_can_agree =
      segments.size() == other.segments.size() || shorter.segments.back().kind == match::rest;
  return lengths_can_agree && !found.disjoint && found.first_has_more == found.second_has_more;
}

}  // namespace weft::detail
