// Runs the table of cases in a SYCL kernel, on the default device.
#include <iostream>
#include <sycl/sycl.hpp>

#include "cases.hpp"
#include "kernel.hpp"

int main() {
  sycl::queue queue;
  std::vector<std::uint32_t> words = decodes::cases(decodes::all);
  const std::size_t count = words.size() / decodes::case_words;
  {
    sycl::buffer buffer{words};  // Its destructor waits, and copies the words back.
    queue.submit([&](sycl::handler& handler) {
      const sycl::accessor table{buffer, handler};
      handler.parallel_for(sycl::nd_range<1>{count, 1}, [=](sycl::nd_item<1> item) {
        decodes::answer(&table[item.get_group(0) * decodes::case_words]);
      });
    });
  }
  const std::string mistake = decodes::first_mistake(decodes::all, words);
  std::cout << mistake << '\n'
            << count << " cases on " << queue.get_device().get_info<sycl::info::device::name>()
            << '\n';
  return mistake.empty() ? 0 : 1;
}
