// The commands that know no kernel and no operator.
#include <cctype>
#include <dispatchplan/compat/bucket_rules.hpp>
#include <dispatchplan/text/layout.hpp>

#include "command.hpp"

namespace {

Report explain_devices(Flags& flags) {
  if (flags.has("--device")) return explain<dp::Limits>(flags.limits(), flags);
  Report report = explain<dp::Done>(dp::Done{}, flags);
  report.add("devices", Flags::names_of(dp::devices::all));
  return report;
}

Report explain_index(Flags& flags) {
  const Numbers strides = flags.list("--strides");
  dp::IndexRequest tensor{
      flags.shape("--shape"), {strides.begin(), strides.end()}, flags.shape("--pad-to")};
  tensor.element_bits = flags.size("--element-bits", tensor.element_bits);
  return explain(dp::index_width(tensor), flags);
}

Report explain_bind_at(Flags& flags) {
  const auto bound = dp::bind_at(flags.limits(), flags.needed_size("--offset-bytes"),
                                 flags.needed_size("--size-bytes"), flags.size("--block-bytes", 1));
  if (!bound) return explain(bound, flags);
  Report report = explain<dp::Done>(dp::Done{}, flags);
  report.add("bind_offset_bytes", std::to_string(bound->offset_bytes));
  report.add("bind_size_bytes", std::to_string(bound->size_bytes));
  report.add("remainder_bytes", std::to_string(bound->remainder_bytes));
  return report;
}

Report explain_bind(Flags& flags) {
  if (flags.has("--offset-bytes") || flags.has("--size-bytes")) return explain_bind_at(flags);
  const dp::Size rows = flags.needed_size("--rows");
  const dp::Size row_bits = flags.needed_size("--row-bytes") * 8;
  return explain(dp::plan_segments(flags.limits(), rows, row_bits), flags);
}

Report explain_occupancy(Flags& flags) {
  const dp::OccupancyRequest kernel{flags.size("--threads"), flags.size("--registers"),
                                    flags.size("--shared-bytes"), flags.size("--barriers", 1)};
  return explain(dp::occupancy(flags.limits(), kernel), flags);
}

constexpr Named<const dp::BucketTable*> rules[] = {{"aiter-fine", &dp::bucket_rules::aiter_fine},
                                                   {"pow2-up", &dp::bucket_rules::pow2_up},
                                                   {"pow2-down", &dp::bucket_rules::pow2_down},
                                                   {"vllm-graph", &dp::bucket_rules::vllm_graph}};

dp::BucketTable bucket_table(Flags& flags) {
  if (std::isalpha(static_cast<unsigned char>(flags.text("--rule")[0])) != 0) {
    return *flags.pick("--rule", rules).value;
  }
  static constexpr Named<dp::Rounding> roundings[] = {
      {"up", dp::Rounding::up}, {"down", dp::Rounding::down}, {"nearest", dp::Rounding::nearest}};
  dp::BucketTable table{flags.pick("--rounding", roundings).value};
  for (const uint64_t size : flags.list("--rule")) {
    table.add(size);
  }
  return table;
}

Report explain_bucket(Flags& flags) {
  dp::BucketTable table = bucket_table(flags);
  // With this key, the library describes a size without a bucket as `key=none`.
  if (!table.fallback_key().given()) table.otherwise(0);
  const dp::Size value = flags.size("--value");
  Report report = explain(table.find(value), flags);
  report.add("padded_size", std::to_string(table.padded_size(value).value_or(0)));
  return report;
}

}  // namespace

std::vector<Command> basic_commands() {
  return {
      {"devices",
       "List the presets, or show the limits of one",
       "--device webgpu\nmax_groups=65535,65535,65535",
       explain_devices,
       {device_flag(Use::optional)}},
      grid_command(),
      audit_command(),
      {"index",
       "Find the narrowest type that holds every offset into a tensor",
       "--shape 262144,8960 --element-bits 4\nelement_index=u32\nbyte_index=i32",
       explain_index,
       {{Use::required, "--shape", "LIST", "Outermost axis first"},
        {Use::optional, "--strides", "LIST", "In elements; default contiguous"},
        {Use::optional, "--pad-to", "LIST", "A multiple for each axis"},
        {Use::optional, "--element-bits", "N", "Default 8"}}},
      {"bind",
       "Cut rows into segments that can be bound, or bind one range at any offset",
       "--device webgpu --rows 151936 --row-bytes 2048\nsegments=3\nrows_per_segment=65536",
       explain_bind,
       {device_flag(),
        {Use::optional, "--rows", "N", "The rows of the buffer"},
        {Use::optional, "--row-bytes", "N", "With --rows: the bytes from one row to the next"},
        {Use::optional, "--offset-bytes", "N", "In place of the rows: where a range starts"},
        {Use::optional, "--size-bytes", "N", "With --offset-bytes: the length of the range"},
        {Use::optional, "--block-bytes", "N",
         "With --offset-bytes: leave a remainder of whole blocks"}}},
      {"occupancy",
       "Count the groups of a kernel that share a core",
       "--device h100 --threads 256 --registers 128 --shared-bytes 0\n"
       "resident_groups=2\nlimited_by=registers",
       explain_occupancy,
       {device_flag(),
        {Use::required, "--threads", "N", "Per group"},
        {Use::required, "--registers", "N", "Per thread; 0 if unknown"},
        {Use::required, "--shared-bytes", "N", "Per group"},
        {Use::optional, "--barriers", "N", "That the compiled kernel uses; default 1"}}},
      {"bucket",
       "Find the key of a size",
       "--rule 64,96 --rounding nearest --value 80\nkey=64\npadded_size=96",
       explain_bucket,
       {{Use::required, "--rule", "NAME|LIST",
         "Ascending sizes, or one of " + Flags::names_of(rules)},
        {Use::required, "--value", "N", "The size to look up"},
        {Use::optional, "--rounding", "up|down|nearest", "With a list; default up"}}},
  };
}
