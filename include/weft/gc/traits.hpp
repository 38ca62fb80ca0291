// What a program may promise about its types.
#pragma once

#pragma GCC visibility push(default)

namespace weft::gc {

/// True promises that a managed `T` needs no destructor call: it owns nothing but managed objects. weft works that out
/// by itself for plain aggregates.
template <class T>
inline constexpr bool skip_destructor = false;

/// True promises that no `gc::ptr` is ever inside a trivially destructible `T`, so that it need not be scanned. weft
/// works that out by itself for numbers, and for plain aggregates with no arrays of bytes.
template <class T>
inline constexpr bool pointer_free = false;

/// True promises that no `T` ever reaches itself through a `gc::ptr` in a std container or smart pointer that it owns.
/// Without it, `make` rejects a type whose members would allow such a cycle, which would never be collected.
template <class T>
inline constexpr bool acyclic = false;

}  // namespace weft::gc

#pragma GCC visibility pop
