#pragma once

namespace weft::detail {

/// Fills in the scheduler's table of base/debugger_facts.hpp.
void publish_debugger_facts() noexcept;

}  // namespace weft::detail
