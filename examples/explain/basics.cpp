// The commands that know no operator.
#include <dispatchplan/compat/bucket_rules.hpp>
#include <dispatchplan/launch/audit.hpp>
#include <dispatchplan/text/device.hpp>
#include <dispatchplan/text/launch.hpp>
#include <dispatchplan/text/layout.hpp>

#include "command.hpp"

namespace {

Report explain_devices(Flags& flags) {
  if (flags.has("--device")) return explain<dp::Limits>(flags.limits(), flags);
  Report report = explain<dp::Done>(dp::Done{}, flags);
  report.add("devices", Flags::names_of(dp::devices::all));
  return report;
}

Report explain_grid(Flags& flags) {
  const dp::Policy policy = flags.policy(flags.limits(), dp::Refuse);
  const dp::Sizes group = flags.sizes("--group");
  const dp::Size shared_bytes = flags.size("--shared-bytes");
  const auto plan = policy.plan_dispatch(flags.sizes("--extent"), flags.sizes("--tile", group),
                                         group, shared_bytes);
  Report report = explain(plan, flags);
  report.add("shared_opt_in", shared_bytes.fits(policy.limits().shared_opt_in_bytes) ? "0" : "1");
  return report;
}

Report explain_audit(Flags& flags) {
  const dp::Sizes group = flags.sizes("--group");
  const dp::AuditRequest request{
      flags.sizes("--extent"), flags.sizes("--tile", group), group,
      flags.sizes("--groups"), flags.size("--shared-bytes"), flags.has("--bound")};
  return explain(dp::audit(flags.policy(flags.limits(), dp::Refuse), request), flags);
}

Report explain_index(Flags& flags) {
  dp::IndexRequest tensor{flags.shape("--shape"), flags.shape("--strides"),
                          flags.shape("--pad-to")};
  tensor.element_bits = flags.size("--element-bits", tensor.element_bits);
  return explain(dp::index_width(tensor), flags);
}

Report explain_bind(Flags& flags) {
  const dp::Size row_bits = flags.size("--row-bytes") * 8;
  return explain(dp::plan_segments(flags.limits(), flags.size("--rows"), row_bits), flags);
}

Report explain_occupancy(Flags& flags) {
  const dp::OccupancyRequest kernel{flags.size("--threads"), flags.size("--registers"),
                                    flags.size("--shared-bytes")};
  return explain(dp::occupancy(flags.limits(), kernel), flags);
}

constexpr Named<const dp::BucketTable*> rules[] = {{"aiter-fine", &dp::bucket_rules::aiter_fine},
                                                   {"pow2-up", &dp::bucket_rules::pow2_up},
                                                   {"pow2-down", &dp::bucket_rules::pow2_down},
                                                   {"vllm-graph", &dp::bucket_rules::vllm_graph}};

dp::BucketTable bucket_table(Flags& flags) {
  if (flags.text("--rule").find_first_of("0123456789") != 0) {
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
  const dp::BucketTable table = bucket_table(flags);
  const dp::Size value = flags.size("--value");
  Report report = explain(table.find(value), flags);
  report.add("padded_size", std::to_string(table.padded_size(value).value_or(0)));
  return report;
}

}  // namespace

std::vector<Command> basic_commands() {
  const char* xyz = "X[,Y[,Z]]";
  const Flag extent{Use::required, "--extent", xyz, "Items of work"};
  const Flag group{Use::required, "--group", xyz, "Threads per group"};
  const Flag tile{Use::optional, "--tile", xyz, "Items per group; default the group size"};
  const Flag shared{Use::optional, "--shared-bytes", "N", "Per group; default 0"};
  return {
      {"devices",
       "List the presets, or show the limits of one",
       "--device webgpu\nmax_groups=65535,65535,65535",
       explain_devices,
       {device_flag(Use::optional)}},
      {"grid", "Plan the launches of one kernel",
       "--device webgpu --extent 20000000 --group 256 --oversize fold\n"
       "groups=39063,2,1\nidle_groups=1",
       explain_grid, with_policy("refuse", {extent, group, tile, shared, launch_flag()})},
      {"audit", "Check a launch that was computed by hand",
       "--device cuda --extent 1000 --group 256 --groups 3\noutcome=refused\ncode=dropped_tail",
       explain_audit,
       with_policy("refuse", {extent,
                              group,
                              {Use::required, "--groups", xyz, "What the engine passes to its API"},
                              tile,
                              shared,
                              {Use::optional, "--bound", "", "Surplus groups are intended"}})},
      {"index",
       "Find the narrowest type that holds every offset into a tensor",
       "--shape 262144,8960 --element-bits 4\nelement_index=u32\nbyte_index=i32",
       explain_index,
       {{Use::required, "--shape", "LIST", "Outermost axis first"},
        {Use::optional, "--strides", "LIST", "In elements; default contiguous"},
        {Use::optional, "--pad-to", "LIST", "A multiple for each axis"},
        {Use::optional, "--element-bits", "N", "Default 8"}}},
      {"bind",
       "Cut a buffer into segments that can be bound",
       "--device webgpu --rows 151936 --row-bytes 2048\nsegments=3\nrows_per_segment=65536",
       explain_bind,
       {device_flag(),
        {Use::required, "--rows", "N", "Of the buffer"},
        {Use::required, "--row-bytes", "N", "From one row to the next"}}},
      {"occupancy",
       "Count the groups of a kernel that share a core",
       "--device h100 --threads 256 --registers 128 --shared-bytes 0\n"
       "resident_groups=2\nlimited_by=registers",
       explain_occupancy,
       {device_flag(),
        {Use::required, "--threads", "N", "Per group"},
        {Use::required, "--registers", "N", "Per thread; 0 if unknown"},
        {Use::required, "--shared-bytes", "N", "Per group"}}},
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
