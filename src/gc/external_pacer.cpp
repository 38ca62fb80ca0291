#include "gc/external_pacer.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::managed {

external_pressure external_pacer::add_sample(const external_sample& sample, std::int64_t headroom) noexcept {
  const external_sample previous = std::exchange(latest_, sample);
  if (!std::exchange(has_sample_, true) || sample.created_owners == 0) {
    live_bytes_ = sample.resident_bytes;
    reset_baseline();
    return external_pressure::low;
  }
  if (sample.resident_bytes > previous.resident_bytes) {
    growth_bytes_ += sample.resident_bytes - previous.resident_bytes;
    growth_owners_ += sample.created_owners - previous.created_owners;
  }
  live_bytes_ = std::min(live_bytes_, sample.resident_bytes);
  peak_bytes_ = std::max(peak_bytes_, sample.resident_bytes);
  min_bytes_ = std::min(min_bytes_, sample.resident_bytes);
  min_owner_count_ = std::min(min_owner_count_, sample.get_owner_count());
  if (sample.get_owner_count() <= 0) {
    return external_pressure::low;
  }

  // The new owners cannot hold more than all the memory that is not live.
  const auto max_owned = static_cast<double>(sample.resident_bytes - live_bytes_);
  const auto new_owners = static_cast<double>(sample.get_owner_count() - min_owner_count_);
  if (new_owners * bytes_per_owner_ > 2 * std::max(max_owned, static_cast<double>(headroom))) {
    bytes_per_owner_ = max_owned / new_owners;
    probe_interval_ = 1;
  }

  const std::int64_t runway = headroom / 8;
  const std::int64_t measured_excess =
      sample.resident_bytes - std::max(live_bytes_ + headroom - runway, min_bytes_ + runway);
  const std::int64_t estimated_excess = static_cast<std::int64_t>(new_owners * bytes_per_owner_) - (headroom - runway);
  exceeded_headroom_ = exceeded_headroom_ || measured_excess >= 0;
  const std::int64_t excess = std::max(measured_excess, estimated_excess);
  if (excess < 0) {
    return external_pressure::low;
  }
  return excess < runway ? external_pressure::cycle_due : external_pressure::critical;
}

void external_pacer::begin_cycle() noexcept {
  at_cycle_start_ = latest_;
  peak_bytes_ = latest_.resident_bytes;
}

void external_pacer::end_cycle() noexcept {
  if (exceeded_headroom_) {
    const auto destroyed = static_cast<double>(latest_.destroyed_owners - at_cycle_start_.destroyed_owners);
    const double slope =
        static_cast<double>(growth_bytes_) / static_cast<double>(std::max<std::int64_t>(growth_owners_, 1));
    const auto freed =
        static_cast<std::int64_t>(std::min(slope * destroyed, static_cast<double>(peak_bytes_ - live_bytes_)));
    live_bytes_ = std::min(peak_bytes_ - freed, latest_.resident_bytes);
    bytes_per_owner_ = destroyed > 0 ? slope : 0;
    probe_interval_ *= std::exchange(probing_, false) ? 2 : 1;
    cycles_without_growth_ = 0;
  } else if (++cycles_without_growth_ >= probe_interval_) {
    bytes_per_owner_ /= 2;
    probing_ = true;
  }
  reset_baseline();
}

void external_pacer::reset_baseline() noexcept {
  min_bytes_ = latest_.resident_bytes;
  min_owner_count_ = latest_.get_owner_count();
  growth_bytes_ = 0;
  growth_owners_ = 0;
  exceeded_headroom_ = false;
}

}  // namespace weft::detail::managed
