// Verification of a concurrent mark, for `GODEBUG=gccheckmark=1` and the checked build.
#pragma once

#include "gc/mutator.hpp"

namespace weft::detail::managed {

/// While no pointer can be stored: ends the process, naming both ends, if a root or a black object points to a white
/// one. If none does, a mark with the program stopped would find nothing that this one missed. In a minor
/// cycle every old object is black, so it verifies the card table too.
void audit_marks(const mutator& self) noexcept;

}  // namespace weft::detail::managed
