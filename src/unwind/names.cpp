#include "unwind/names.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "unwind/libbacktrace.hpp"

namespace weft::detail {
namespace {

constexpr auto nowhere = std::string_view::npos;

/// Appends to a fixed room, as far as that goes.
struct name_builder {
  std::span<char> room;
  std::size_t size = 0;
  bool overflowed = false;

  void append(std::string_view text) noexcept {
    overflowed = overflowed || text.size() > room.size() - size;
    size += text.copy(room.data() + size, room.size() - size);
  }
  [[nodiscard]] std::string_view text() const noexcept { return {room.data(), size}; }
};

bool opens(char c) noexcept { return c == '<' || c == '(' || c == '{' || c == '['; }
bool closes(char c) noexcept { return c == '>' || c == ')' || c == '}' || c == ']'; }

/// GCC calls a lambda `{lambda(int)#1}`, and Clang `$_0`.
std::size_t find_lambda(std::string_view text, std::size_t from) noexcept {
  return std::min(text.find("{lambda", from), text.find("$_", from));
}

bool ends_with_lambda(std::string_view text) noexcept {
  return text.ends_with('}') || text.substr(0, text.find_last_not_of("0123456789") + 1).ends_with("$_");
}

/// The length of the operator's name that `text` begins with, whose brackets do not nest; or zero.
std::size_t operator_length(std::string_view text) noexcept {
  constexpr std::string_view word = "operator";
  if (!text.starts_with(word)) {
    return 0;
  }
  const std::string_view rest = text.substr(word.size());
  if (rest.starts_with("()") || rest.starts_with("[]")) {
    return word.size() + 2;
  }
  const std::size_t signs = std::min(rest.find_first_not_of("<>=-!+*/%^&|~,"), rest.size());
  return word.size() + signs + (rest.substr(signs).starts_with(' ') ? 1 : 0);
}

/// The length of the bracketed group, the operator or the character that `text` begins with.
std::size_t token_length(std::string_view text) noexcept {
  std::size_t at = 0;
  int depth = 0;
  do {
    if (const std::size_t length = operator_length(text.substr(at)); length != 0) {
      at += length;
    } else {
      depth += opens(text[at]) ? 1 : closes(text[at]) ? -1 : 0;
      ++at;
    }
  } while (depth > 0 && at < text.size());
  return at;
}

/// Replaces noise at the start of `text`. False if there is none.
bool replace_noise(std::string_view& text, name_builder& out) noexcept {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> replacements{{
      {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"},
      {"std::basic_string_view<char, std::char_traits<char> >", "std::string_view"},
      {"(anonymous namespace)::", ""},
      {"__cxx11::", ""},
      {"std::__1::", "std::"},
      {", (weft::chan_direction)0", ""},
      {", (weft::chan_direction)1", ""},
      {", (weft::chan_direction)2", ""},
  }};
  if (constexpr std::string_view channel = "weft::basic_chan"; text.starts_with("weft::basic_chan<")) {
    text.remove_prefix(channel.size());
    const std::string_view arguments = text.substr(0, token_length(text));
    out.append(arguments.ends_with(")1>")   ? "weft::sender"
               : arguments.ends_with(")2>") ? "weft::receiver"
                                            : "weft::chan");
    return true;
  }
  for (const auto& [noise, plain] : replacements) {
    if (text.starts_with(noise)) {
      out.append(plain);
      text.remove_prefix(noise.size());
      return true;
    }
  }
  if (const std::size_t end = text.starts_with("[abi:") ? text.find(']') : std::string_view::npos;
      end != std::string_view::npos) {
    text.remove_prefix(end + 1);
    return true;
  }
  if (constexpr std::string_view call = "::operator()"; text.starts_with(call) && ends_with_lambda(out.text())) {
    text.remove_prefix(call.size());
    return true;
  }
  return false;
}

void append_trimmed(std::string_view text, name_builder& out) noexcept {
  constexpr std::size_t longest_arguments = 32;
  std::size_t arguments_start = 0;
  for (int depth = 0; !text.empty();) {
    if (replace_noise(text, out)) {
      continue;
    }
    const std::size_t length = std::max<std::size_t>(operator_length(text), 1);
    if (text.front() == '<' && depth++ == 0) {
      arguments_start = out.size;
    }
    if (!text.starts_with(" >")) {
      out.append(text.substr(0, length));
    }
    if (text.front() == '>' && depth > 0 && --depth == 0 && out.size - arguments_start > longest_arguments) {
      out.size = arguments_start;
      out.append("<...>");
    }
    text.remove_prefix(length);
  }
}

}  // namespace

std::string_view demangle(const char* symbol, std::span<char> room) noexcept {
  constexpr int demangle_options = 1;  // DMGL_PARAMS
  name_builder out{room};
  const auto take = [](const char* text, std::size_t length, void* builder) {
    static_cast<name_builder*>(builder)->append({text, length});
  };
  const bool done =
      std::string_view(symbol).starts_with("_Z") && weft_demangle(symbol, demangle_options, take, &out) != 0;
  return done && !out.overflowed ? out.text() : symbol;
}

function_name tidy_name(std::string_view demangled, std::span<char> room) noexcept {
  name_builder out{room};
  append_trimmed(demangled.substr(0, demangled.find(" [clone ")), out);
  const std::string_view text = out.text();

  // A return type ends at a space; the parameters are the last group, unless more of the name follows them.
  constexpr std::string_view computed_type = "decltype ";
  std::size_t start = 0;
  std::size_t parameters = nowhere;
  for (std::size_t at = text.starts_with(computed_type) ? computed_type.size() : 0; at < text.size();
       at += token_length(text.substr(at))) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with('(')) {
      parameters = at;
    } else if (rest.starts_with("::")) {
      parameters = nowhere;
    } else if (rest.starts_with(' ') && (parameters == nowhere || text.substr(start).starts_with("decltype")) &&
               text.substr(0, at).find("operator ") == nowhere) {
      start = at + 1;
      parameters = nowhere;
    }
  }
  if (parameters == nowhere || parameters < start) {
    return {text.substr(start), {}};
  }
  // GCC gives the body of a coroutine its frame for a parameter.
  const std::string_view list = text.substr(parameters, token_length(text.substr(parameters)));
  return {text.substr(start, parameters - start), list.ends_with(".Frame*)") ? "(...)" : list};
}

std::string_view find_users_lambda(std::string_view demangled) noexcept {
  for (std::size_t at = 0; (at = find_lambda(demangled, at)) != nowhere; ++at) {
    std::size_t start = at;
    for (int depth = 0; start > 0; --start) {
      const char before = demangled[start - 1];
      depth += closes(before) ? 1 : opens(before) ? -1 : 0;
      if (depth < 0 || (depth == 0 && before == ',')) {
        break;
      }
    }
    start += demangled[start] == ' ' ? 1U : 0U;
    // A lambda may be inside another.
    std::size_t end = at;
    for (std::size_t next = at; next < demangled.size() && !closes(demangled[next]) && demangled[next] != ',';) {
      next += token_length(demangled.substr(next));
      end = ends_with_lambda(demangled.substr(0, next)) ? next : end;
    }
    const std::string_view found = demangled.substr(start, end - start);
    if (!found.starts_with("weft::") && !found.starts_with("std::") && !found.starts_with("void weft::")) {
      return found;
    }
  }
  return {};
}

}  // namespace weft::detail
