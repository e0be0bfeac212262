// Runs the table of cases in a SYCL kernel, on a grid that is planned for the default device.
#include <dispatchplan/device/live.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <iostream>
#include <sycl/sycl.hpp>

#include "cases.hpp"
#include "kernel.hpp"

namespace dp = dispatchplan;

static dp::Limits limits_of(const sycl::device& device) {
  namespace info = sycl::info::device;
  const auto sizes = device.get_info<info::max_work_item_sizes<3>>();
  return dp::limits_from_sycl({{sizes[0], sizes[1], sizes[2]},
                               device.get_info<info::max_work_group_size>(),
                               device.get_info<info::local_mem_size>(),
                               device.get_info<info::max_mem_alloc_size>(),
                               device.get_info<info::max_compute_units>()});
}

int main() {
  sycl::queue queue;
  std::vector<std::uint32_t> words = decodes::cases(decodes::all);
  const std::size_t count = words.size() / decodes::case_words;
  const dp::DispatchSizePolicy<int> policy{limits_of(queue.get_device())};
  const auto plan = policy.plan_dispatch({count}, {policy.fit_group_size(1 << 20)});
  if (!plan) return 1;
  const std::size_t group = (*plan)[0].group_size.x;
  const sycl::nd_range<1> range{(*plan)[0].groups.x * group, group};
  {
    sycl::buffer buffer{words};  // Its destructor waits, and copies the words back.
    queue.submit([&](sycl::handler& handler) {
      const sycl::accessor table{buffer, handler};
      handler.parallel_for(range, [=](sycl::nd_item<1> item) {
        const std::size_t i = item.get_global_id(0);
        if (i < count) decodes::answer(&table[i * decodes::case_words]);
      });
    });
  }
  const std::string mistake = decodes::first_mistake(decodes::all, words);
  std::cout << mistake << '\n'
            << count << " cases on " << queue.get_device().get_info<sycl::info::device::name>()
            << '\n';
  return mistake.empty() ? 0 : 1;
}
