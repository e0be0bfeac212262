// The commands for one kernel and its tensors: `grid` plans its launches, and `audit` checks one.
#include <algorithm>
#include <cctype>
#include <deque>
#include <dispatchplan/planner/audit.hpp>
#include <dispatchplan/text/launch.hpp>

#include "command.hpp"
#include "pictures/pictures.hpp"

namespace {

constexpr Named<dp::Along> walks[] = {
    {"x", dp::along_x}, {"y", dp::along_y}, {"z", dp::along_z}, {"whole", dp::whole}};

const char* const xyz = "X[,Y[,Z]]";

/// The flags that say more of a kernel than `plan_dispatch` takes.
std::vector<Flag> problem_flags() {
  return {
      {Use::repeated, "--tensor", "NAME:TYPE:SHAPE[:AXES]",
       "A contiguous tensor. AXES has x, y, z or whole for each dimension; default whole"},
      remainders_flag(),
      strides_flag(),
      base_flag(),
      {Use::optional, "--stride-alignment", "N",
       "The bytes to which the kernel's copies need strides aligned"},
      {Use::optional, "--registers", "N", "Per thread; default 0, which leaves them out"},
      {Use::optional, "--barriers", "N", "The barriers that the compiled kernel uses; default 1"},
      {Use::optional, "--max-threads", "N", "The compiled kernel's own limit on its group size"},
      {Use::optional, "--power-of-two", "", "The group size must be a power of two"},
      {Use::optional, "--static-shared-bytes", "N", "Counted together with --shared-bytes"},
      {Use::optional, "--cluster", xyz, "Groups per cluster"},
      {Use::optional, "--max-clusters", "N",
       "How many clusters the driver says are resident at once"},
      {Use::optional, "--all-resident", "", "All groups must run at once"},
      {Use::optional, "--whole-tiles", "", "The kernel has no bounds guard, so a tail is refused"},
      {Use::optional, "--unmasked", "",
       "The kernel loads and stores whole tiles, so each tensor's range includes the padding"},
      {Use::optional, "--split-axes", "AXES", "The axes that may be cut, such as y,z; default all"},
      {Use::optional, "--split-multiple", xyz,
       "Each launch starts at a multiple of this many tiles"},
      {Use::optional, "--max-tiles", "N", "The most tiles in one launch"}};
}

dp::Kernel kernel_of(Flags& flags) {
  dp::Kernel kernel{"kernel", flags.sizes("--group")};
  kernel.tile = flags.sizes("--tile", kernel.group_size);
  if (!flags.has("--tile")) flags.assumed["--tile"] = "group";
  kernel.shared_bytes = flags.size("--shared-bytes");
  kernel.static_shared_bytes = flags.size("--static-shared-bytes");
  kernel.registers = flags.size("--registers");
  kernel.max_threads = flags.optional_size("--max-threads");
  kernel.power_of_two_group = flags.has("--power-of-two");
  kernel.cluster = flags.sizes("--cluster");
  kernel.max_clusters = flags.optional_size("--max-clusters");
  kernel.all_resident = flags.has("--all-resident");
  kernel.barriers =
      kernel.all_resident ? flags.size_or_assume("--barriers", 1) : flags.size("--barriers", 1);
  kernel.whole_tiles = flags.has("--whole-tiles");
  kernel.unmasked = flags.has("--unmasked");
  kernel.stride_alignment_bytes = flags.size("--stride-alignment", 1);
  kernel.split_axes = flags.axes("--split-axes");
  kernel.split_multiple = flags.sizes("--split-multiple");
  kernel.max_tiles = flags.optional_size("--max-tiles");
  kernel.takes_base = flags.says("--takes-base");
  kernel.adds_remainders = flags.says("--adds-remainders");
  kernel.takes_strides = flags.says("--takes-strides");
  return kernel;
}

/// The problem that the flags describe. It keeps the names of its tensors alive.
class Job {
 public:
  explicit Job(Flags& flags) : problem{kernel_of(flags), flags.sizes("--extent")} {
    if (!flags.has("--tensor")) return;
    for (const std::string& value : flags.given.at("--tensor")) {
      add_tensor(flags, value);
    }
  }

  dp::Problem<1> problem;

 private:
  void add_tensor(Flags& flags, const std::string& value) {
    const std::vector<std::string> parts = parts_of(value, ':');
    const bool lacks_name = parts.size() > 1 && parts[1].find_first_of("0123456789") == 0;
    if (parts.size() < 3 || parts.size() > 4 || lacks_name) {
      throw UsageError{"--tensor: '" + value +
                       "' is not NAME:TYPE:SHAPE[:AXES], as in q:fp16:512,64:x,whole"};
    }
    const std::string& name = names_.emplace_back(key_name("--tensor", parts[0]));
    dp::Tensor tensor{name.c_str(), dp::Access::read, element_type("--tensor", parts[1]),
                      dimensions("--tensor", parts[2])};
    if (parts.size() == 4) {
      const std::vector<std::string> axes = entries_of("--tensor", parts[3]);
      if (axes.empty()) throw UsageError{"--tensor: '" + value + "' names no axis after its colon"};
      for (const std::string& walk : axes) {
        tensor.walks.push_back(Flags::named("--tensor", walk, walks).value);
      }
    } else if (flags.has("--unmasked")) {
      throw UsageError{"--tensor: '" + value + "' needs its AXES, which --unmasked pads"};
    } else {
      flags.assumed["--axes"] = "whole";
      while (tensor.walks.size() < tensor.shape.size()) {
        tensor.walks.push_back(dp::whole);
      }
    }
    problem.add_tensors({tensor});
  }

  std::deque<std::string> names_;
};

template <class Plan>
Report explain_and_draw(const dp::Result<Plan>& plan, Flags& flags) {
  Report report = explain(plan, flags);
  if (flags.has("--svg") && plan) {
    const auto all = dp::launches(*plan);
    report.picture =
        draw_grid(all.size(), [&](uint64_t i) { return all[i]; }, flags.size("--launch").value());
  }
  return report;
}

Report explain_grid(Flags& flags) {
  const dp::Policy policy = flags.policy(flags.limits(), "refuse", "i32");
  const Job job{flags};
  const dp::Kernel& kernel = job.problem.kernels()[0].kernel;
  const std::vector<Flag> more = problem_flags();
  const bool is_plain = std::none_of(more.begin(), more.end(),
                                     [&](const Flag& flag) { return flags.has(flag.name); });
  Report report =
      is_plain ? explain_and_draw(policy.plan_dispatch(flags.sizes("--extent"), kernel.tile,
                                                       kernel.group_size, kernel.shared_bytes),
                                  flags)
               : explain_and_draw(dp::plan_problem(policy, job.problem), flags);
  // A skip has no launch to ask, but its kernel still needs the opt-in for its other jobs.
  const dp::Size shared_bytes = kernel.shared_bytes + kernel.static_shared_bytes;
  report.add("shared_opt_in", shared_bytes.fits(policy.limits().shared_opt_in_bytes) ? "0" : "1");
  return report;
}

Report explain_audit(Flags& flags) {
  const dp::Policy policy = flags.policy(flags.limits(), "refuse", "i32");
  const Job job{flags};
  return explain(dp::audit(policy, job.problem, flags.sizes("--groups"), flags.has("--bound")),
                 flags);
}

/// The flags of both commands, with `own` after the first few.
std::vector<Flag> kernel_flags(const std::vector<Flag>& own) {
  std::vector<Flag> flags = {
      {Use::required, "--extent", xyz, "Items of work"},
      {Use::required, "--group", xyz, "Threads per group"},
      {Use::optional, "--tile", xyz, "Items per group; default the group size"},
      {Use::optional, "--shared-bytes", "N", "Dynamic shared memory per group; default 0"}};
  const std::vector<Flag> more = problem_flags();
  flags.insert(flags.end(), own.begin(), own.end());
  flags.insert(flags.end(), more.begin(), more.end());
  flags.push_back({Use::optional, "--cores", "N", "Replaces the preset's core count"});
  return with_policy("refuse", flags, "i32");
}

}  // namespace

Command grid_command() {
  return {"grid", "Plan the launches of one kernel",
          "--device webgpu --extent 20000000 --group 256 --oversize fold\n"
          "groups=39063,2,1\nidle_groups=1",
          explain_grid, kernel_flags({launch_flag(), svg_flag()})};
}

Command audit_command() {
  return {
      "audit", "Check a launch that was computed by hand",
      "--device cuda --extent 1000 --group 256 --groups 3\noutcome=refused\ncode=dropped_tail",
      explain_audit,
      kernel_flags({{Use::required, "--groups", xyz, "The grid that the engine passes to its API"},
                    {Use::optional, "--bound", "", "Surplus groups are intended"}})};
}
