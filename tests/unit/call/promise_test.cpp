#include "call_promise.hpp"
#include "support/seeded.hpp"

namespace call_promise_test {
namespace {

TEST(CallPromise, TheQuickTestEqualsTheSolverAndAModelKernelFindsItsElements) {
  promise::holds(promise::call, 20000,
                 {promise::Outcome::refused, promise::Outcome::skipped, promise::Outcome::whole,
                  promise::Outcome::cut},
                 1024);
}

}  // namespace
}  // namespace call_promise_test
