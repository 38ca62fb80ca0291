// Tracebacks, profiles, execution traces and metrics, in the formats that Go's tools read.
#pragma once

#include "weft/diag/labels.hpp"
#include "weft/diag/metrics.hpp"
#include "weft/diag/profile.hpp"
#include "weft/diag/recording.hpp"
#include "weft/diag/stacks.hpp"
#include "weft/diag/trace.hpp"
