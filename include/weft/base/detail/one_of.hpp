#pragma once

#include <concepts>

#pragma GCC visibility push(default)

namespace weft::detail {

template <class T, class... Choices>
concept one_of = (std::same_as<T, Choices> || ...);

}  // namespace weft::detail

#pragma GCC visibility pop
