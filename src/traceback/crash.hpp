#pragma once

namespace weft::detail {

/// From now on tracebacks follow a fatal error, an exception that nothing catches, and a signal that ends the process.
/// A handler of the program's own for either comes first.
void prepare_crash_reports() noexcept;

}  // namespace weft::detail
