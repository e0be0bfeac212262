// An engine with one launch site: a norm with three tensors, of which one may be a view.
#pragma once

#include <dispatchplan/call.hpp>

namespace engine {

namespace dp = dispatchplan;

struct Tensor {
  void* data;
  int bits;
  int rank;
  std::int64_t shape[4];
  std::int64_t strides[4];
};

template <class... Walks>
auto on(const Tensor& t, Walks... walks) {
  const auto dimension = [&](int d) { return dp::Dimension{t.shape[d], t.strides[d]}; };
  return dp::on(dp::Storage{t.data, 0, t.bits}, t.rank, dimension, walks...);
}

using Norm = void(float* y, const float* x, std::int64_t x_stride, const float* weight, int width,
                  float eps);

/// Stands for the API's launch, which the compiler cannot see.
void launch(Norm* kernel, unsigned groups, unsigned threads, float* y, const float* x,
            std::int64_t x_stride, const float* weight, int width, float eps);

struct Job {
  const dp::Policy* policy;
  Norm* kernel;
  Tensor output, input, weight;
  float eps;
};

bool normalize(const Job& job);

}  // namespace engine
