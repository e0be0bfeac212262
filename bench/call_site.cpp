// The file with one site, whose instructions, compile time and size are measured.
#include "call_site.hpp"

namespace engine {

bool normalize(const Job& job) {
  const dp::Target gpu{*job.policy, [](Norm* kernel, const dp::Launch& grid, auto... arguments) {
                         launch(kernel, grid.groups.x, grid.group_size.x, arguments...);
                       }};
  const std::int64_t width = job.input.shape[job.input.rank - 1];
  const auto x = on(job.input, dp::along_x, width);
  return static_cast<bool>(dp::call(
      gpu, job.kernel, dp::per_group(256).with_split_axes(dp::Axes::x),
      on(job.output, dp::along_x, width), x, x.stride(0), on(job.weight, width), width, job.eps));
}

}  // namespace engine
