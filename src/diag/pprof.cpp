// The numbers of the fields are those of proto/profile.proto in github.com/google/pprof.
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <new>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "diag/profile_format.hpp"
#include "traceback/traceback.hpp"
#include "weft/base/panic.hpp"

namespace weft::detail {
namespace {

using protozero::pbf_writer;

namespace pprof_field {
constexpr protozero::pbf_tag_type sample_type = 1, sample = 2, mapping = 3, location = 4, function = 5,
                                  string_table = 6, time_nanos = 9, duration_nanos = 10, period_type = 11, period = 12,
                                  default_sample_type = 14;
constexpr protozero::pbf_tag_type id = 1;  // Of a mapping, a location and a function.
constexpr protozero::pbf_tag_type type_name = 1, type_unit = 2;
constexpr protozero::pbf_tag_type sample_locations = 1, sample_values = 2, sample_label = 3;
constexpr protozero::pbf_tag_type label_key = 1, label_text = 2;
constexpr protozero::pbf_tag_type mapping_start = 2, mapping_limit = 3, mapping_offset = 4, mapping_file = 5,
                                  mapping_build_id = 6, mapping_has_functions = 7;
constexpr protozero::pbf_tag_type location_mapping = 2, location_address = 3, location_line = 4;
constexpr protozero::pbf_tag_type line_function = 1, line_number = 2;
constexpr protozero::pbf_tag_type function_name = 2, function_file = 4;
}  // namespace pprof_field

std::string gzip(std::string_view plain) {
  constexpr int window_with_gzip_header = MAX_WBITS + 16;
  constexpr int memory_level = 8;
  z_stream stream{};
  if (plain.size() > std::numeric_limits<int>::max() ||
      deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, memory_level, Z_DEFAULT_STRATEGY) !=
          Z_OK) {
    throw std::bad_alloc();
  }
  const defer end{[&stream] { deflateEnd(&stream); }};
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);  // With that much room it cannot fail.
  packed.resize(stream.total_out);
  return packed;
}

std::string hex_digits(std::span<const unsigned char> bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned int byte : bytes) {
    text += {digits[byte >> 4U], digits[byte & 15U]};
  }
  return text;
}

/// An object of some size is sampled with a chance of 1 - e^(-size / rate).
void scale_heap_sample(std::int64_t& objects, std::int64_t& bytes, std::int64_t rate) noexcept {
  if (objects != 0 && bytes != 0 && rate > 1) {
    const double size = std::abs(static_cast<double>(bytes) / static_cast<double>(objects));
    const double scale = -1 / std::expm1(-size / static_cast<double>(rate));
    objects = std::llround(static_cast<double>(objects) * scale);
    bytes = std::llround(static_cast<double>(bytes) * scale);
  }
}

/// Repeated fields may be interleaved, so each string, function and location is written when it is first needed.
class pprof_encoder {
 public:
  explicit pprof_encoder(std::string& bytes) : out_(bytes) {}

  void write(const profile_data& profile) {
    static_cast<void>(string_id(""));
    if (const std::optional<platform::code_segment> program = platform::find_code(platform::program_entry())) {
      static_cast<void>(mapping_id(*program));  // pprof takes the first for the program.
    }
    for (const value_type& type : profile.types) {
      write_type(pprof_field::sample_type, type);
    }
    write_type(pprof_field::period_type, profile.period_type);
    out_.add_int64(pprof_field::period, profile.period);
    out_.add_int64(pprof_field::default_sample_type, string_id(profile.default_type));
    const auto start = std::chrono::system_clock::now() - profile.length;
    out_.add_int64(pprof_field::time_nanos, duration(start.time_since_epoch()).count());
    out_.add_int64(pprof_field::duration_nanos, profile.length.count());
    for (const profile_sample& sample : profile.samples) {
      write_sample(profile, sample);
    }
    for (std::size_t i = 0; i < mappings_.size(); ++i) {
      write_mapping(i + 1, mappings_[i]);
    }
  }

 private:
  struct mapping {
    platform::code_segment segment;
    bool has_functions = true;  ///< Otherwise pprof looks for them in the file.
  };

  std::int64_t string_id(std::string_view text) {
    const auto [known, is_new] = strings_.try_emplace(std::string(text), std::ssize(strings_));
    if (is_new) {
      out_.add_string(pprof_field::string_table, known->first);
    }
    return known->second;
  }

  std::uint64_t mapping_id(const platform::code_segment& segment) {
    const auto known = std::ranges::find(mappings_, segment.start, [](const mapping& m) { return m.segment.start; });
    const auto index = static_cast<std::size_t>(known - mappings_.begin());
    if (index == mappings_.size()) {
      mappings_.push_back({segment});
    }
    return index + 1;
  }

  std::uint64_t function_id(const source_frame& frame) {
    const std::pair names{string_id(frame.function), string_id(frame.file)};
    const auto [known, is_new] = functions_.try_emplace(names, functions_.size() + 1);
    if (is_new) {
      pbf_writer function(out_, pprof_field::function);
      function.add_uint64(pprof_field::id, known->second);
      function.add_int64(pprof_field::function_name, names.first);
      function.add_int64(pprof_field::function_file, names.second);
    }
    return known->second;
  }

  /// Code without a name is called after its module, until pprof finds a better one in the file. For a location with no
  /// function at all it would POST to the server's `symbol` page, and give up the whole profile if that is refused.
  std::uint64_t stand_in_id(std::string_view path) {
    const std::string name = '[' + std::string(path.substr(path.rfind('/') + 1)) + ']';
    return function_id({.function = name, .parameters = {}, .file = {}});
  }

  std::uint64_t location_id(std::uintptr_t pc, bool shows_internals) {
    const auto [known, is_new] = locations_.try_emplace(pc << 1U | (shows_internals ? 1U : 0U), 0);
    if (!is_new) {
      return known->second;
    }
    const code_location& place = symbols_.locate(pc);
    std::vector<std::pair<std::uint64_t, int>> lines;
    for (const source_frame& frame : place.frames) {
      if (!frame.function.empty() && (shows_internals || !frame.internal)) {
        lines.emplace_back(function_id(frame), frame.line);
      }
    }
    const std::uint64_t holder = place.segment ? mapping_id(*place.segment) : 0;
    if (place.segment && lines.empty()) {
      mappings_[holder - 1].has_functions = false;
      lines.emplace_back(stand_in_id(place.segment->path), 0);
    }
    pbf_writer location(out_, pprof_field::location);
    location.add_uint64(pprof_field::id, locations_.size());
    location.add_uint64(pprof_field::location_address, pc - 1);
    location.add_uint64(pprof_field::location_mapping, holder);
    for (const auto& [function, number] : lines) {
      pbf_writer line(location, pprof_field::location_line);
      line.add_uint64(pprof_field::line_function, function);
      line.add_int64(pprof_field::line_number, number);
    }
    return known->second = locations_.size();
  }

  void write_type(protozero::pbf_tag_type field, const value_type& type) {
    const std::pair names{string_id(type.name), string_id(type.unit)};
    pbf_writer message(out_, field);
    message.add_int64(pprof_field::type_name, names.first);
    message.add_int64(pprof_field::type_unit, names.second);
  }

  void write_sample(const profile_data& profile, const profile_sample& sample) {
    const bool shows_internals = profile.shows_internals || !symbols_.has_users_frame(sample.stack);
    std::vector<std::uint64_t> locations(sample.stack.size());
    std::ranges::transform(sample.stack, locations.begin(),
                           [&](std::uintptr_t pc) { return location_id(pc, shows_internals); });
    std::vector<std::pair<std::int64_t, std::int64_t>> labels;
    labels.reserve(sample.labels.size());
    for (const auto& [key, text] : sample.labels) {
      labels.emplace_back(string_id(key), string_id(text));
    }
    auto values = sample.values;
    if (profile.style == profile_style::heap) {
      scale_heap_sample(values[0], values[1], profile.period);
      scale_heap_sample(values[2], values[3], profile.period);
    }
    pbf_writer message(out_, pprof_field::sample);
    message.add_packed_uint64(pprof_field::sample_locations, locations.begin(), locations.end());
    message.add_packed_int64(pprof_field::sample_values, values.begin(), values.begin() + std::ssize(profile.types));
    for (const auto& [key, text] : labels) {
      pbf_writer label(message, pprof_field::sample_label);
      label.add_int64(pprof_field::label_key, key);
      label.add_int64(pprof_field::label_text, text);
    }
  }

  void write_mapping(std::uint64_t id, const mapping& one) {
    const std::pair names{string_id(one.segment.path), string_id(hex_digits(one.segment.build_id))};
    pbf_writer message(out_, pprof_field::mapping);
    message.add_uint64(pprof_field::id, id);
    message.add_uint64(pprof_field::mapping_start, one.segment.start);
    message.add_uint64(pprof_field::mapping_limit, one.segment.end);
    message.add_uint64(pprof_field::mapping_offset, one.segment.file_offset);
    message.add_int64(pprof_field::mapping_file, names.first);
    message.add_int64(pprof_field::mapping_build_id, names.second);
    message.add_bool(pprof_field::mapping_has_functions, one.has_functions);
  }

  pbf_writer out_;
  symbolizer symbols_;
  std::unordered_map<std::string, std::int64_t> strings_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> functions_;
  std::unordered_map<std::uintptr_t, std::uint64_t> locations_;
  std::vector<mapping> mappings_;
};

}  // namespace

std::string encode_pprof(const profile_data& profile) {
  std::string bytes;
  auto encode = [&] {
    pprof_encoder(bytes).write(profile);
    bytes = gzip(bytes);
  };
  with_room_for_symbols(callback(encode));
  return bytes;
}

}  // namespace weft::detail
