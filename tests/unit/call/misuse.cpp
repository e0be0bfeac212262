// Calls that must not compile, each with the words that say why. CMakeLists.txt compiles each case.
#include <dispatchplan/call.hpp>

namespace dp = dispatchplan;

struct Divider {
  Divider(int divisor);
};

void scale(float* y, int count);

dp::Result<> site(const dp::DispatchSizePolicy<int>& policy, float* y) {
  const dp::Target target{policy, [](auto... /*all*/) {}};
  const dp::Kernel kernel = dp::per_group(32);
  [[maybe_unused]] const auto x = dp::on(y, {8}, dp::along_x);
#if !defined(CASE)
  return dp::call(target, scale, kernel, x, 8);
#elif CASE == 1  // one argument for each
  return dp::call(target, scale, kernel, x);
#elif CASE == 2  // check the order
  return dp::call(target, scale, kernel, x, x);
#elif CASE == 3  // this float cut short
  return dp::call(target, scale, kernel, x, 8.5);
#elif CASE == 4  // but it is const
  return dp::call(target, scale, kernel, dp::on(static_cast<const float*>(y), {8}, dp::along_x), 8);
#elif CASE == 5  // another type of element
  return dp::call(target, scale, kernel, dp::on(static_cast<int*>(nullptr), {8}, dp::along_x), 8);
#elif CASE == 6  // give the target a DispatchSizePolicy
  return dp::call(dp::Target{static_cast<const dp::Policy&>(policy), target.launcher()}, 0, kernel,
                  x, 8);
#elif CASE == 7  // could narrow
  return dp::call(target, dp::Typed<void(float*, Divider), int>{}, kernel, x, 8L);
#elif CASE == 8  // wrap a tensor in on
  return dp::call(target, scale, kernel, Divider{1}, 8);
#elif CASE == 9  // at most 16 tensors
  return dp::call(target, 0, kernel, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x);
#endif
}
