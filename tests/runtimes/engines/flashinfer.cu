// Runs FlashInfer's decode and prefill kernels with nothing but a plan, and compares their outputs
// with a plain attention on the host. It prints the plans that belong in the record.
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>
#include <random>
#include <stdexcept>

#include "cases.hpp"

namespace {

namespace dp = dispatchplan;

std::vector<dp::Xyz<std::uint32_t>> planned_grids;
std::size_t launched = 0;

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

/// Takes FlashInfer's own launches, and gives them the plan's grids. Its merge loops over any grid.
cudaError_t launch_planned(const void* kernel, dim3 own, dim3 threads, void** arguments,
                           std::size_t shared_bytes, cudaStream_t stream) {
  const auto [x, y, z] = planned_grids.at(launched);
  require(launched++ != 0 || (own.x == x && own.y == y && own.z == z), "its own grid differs");
  return cudaLaunchKernel(kernel, {x, y, z}, threads, arguments, shared_bytes, stream);
}

}  // namespace

#define cudaLaunchKernel launch_planned
#include <flashinfer/attention/decode.cuh>
#include <flashinfer/attention/default_decode_params.cuh>
#include <flashinfer/attention/default_prefill_params.cuh>
#include <flashinfer/attention/prefill.cuh>
#include <flashinfer/attention/variants.cuh>

namespace {

namespace fi = flashinfer;
using engines::AttentionCase;
using std::int32_t;
using std::int64_t;

constexpr int dim = 128;
constexpr std::size_t guard_bytes = 65536;

/// The buffers of a plan, each of exactly its size between two guard bands. Every byte starts as
/// 0xff, which is a NaN as a float and -1 as an integer.
class Buffers {
 public:
  explicit Buffers(const dp::FlashInferPlan& plan) {
    char* const workspace = allocate(plan.workspace_bytes());
    for (const dp::KernelLaunch& next : dp::launches(plan)) {
      for (const dp::TensorRange& range : next.tensors) {
        if (starts_.count(range.name) != 0) continue;
        starts_[range.name] = range.is_workspace ? workspace + range.binding.offset_bytes
                                                 : allocate(range.binding.size_bytes);
        sizes_[range.name] = range.binding.size_bytes;
      }
    }
  }

  ~Buffers() {
    for (const auto& [start, size] : all_) {
      cudaFree(start);
    }
  }

  template <class T>
  T* at(const char* name) const {
    return starts_.count(name) == 0 ? nullptr : reinterpret_cast<T*>(starts_.at(name));
  }

  template <class T>
  std::vector<T> read(const char* name) const {
    std::vector<T> values(sizes_.at(name) / sizeof(T));
    cudaMemcpy(values.data(), at<T>(name), sizes_.at(name), cudaMemcpyDeviceToHost);
    return values;
  }

  template <class T>
  void write(const char* name, const std::vector<T>& values) const {
    require(values.size() * sizeof(T) <= sizes_.at(name), "a range is too short for its data");
    cudaMemcpy(at<T>(name), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  }

  void check_guards() const {
    std::vector<unsigned char> band(guard_bytes);
    for (const auto& [start, size] : all_) {
      for (const char* guard : {start, start + guard_bytes + size}) {
        cudaMemcpy(band.data(), guard, guard_bytes, cudaMemcpyDeviceToHost);
        require(std::count(band.begin(), band.end(), 0xff) == guard_bytes, "a guard band changed");
      }
    }
  }

 private:
  char* allocate(std::size_t size) {
    char* start = nullptr;
    require(cudaMalloc(&start, size + 2 * guard_bytes) == cudaSuccess, "there is no memory");
    cudaMemset(start, 0xff, size + 2 * guard_bytes);
    all_.emplace_back(start, size);
    return start + guard_bytes;
  }

  std::vector<std::pair<char*, std::size_t>> all_;
  std::map<std::string, char*> starts_;
  std::map<std::string, std::size_t> sizes_;
};

/// One step on the device, and a copy of its inputs on the host.
class Step {
 public:
  explicit Step(const AttentionCase& step)
      : c_(step), plan_(engines::flashinfer_plan(step)), buffers_(plan_) {
    const dp::TensorRange pool = dp::launches(plan_)[0].tensors[2];
    std::copy(pool.strides.begin(), pool.strides.end(), strides_);
    q_ = buffers_.read<half>("q");
    std::generate(q_.begin(), q_.end(), [&] { return noise(); });
    fill_pools();
    buffers_.write("q", q_);
    buffers_.write("table", engines::table_of(c_, plan_));
  }

  [[nodiscard]] const dp::FlashInferPlan& plan() const { return plan_; }

  void run() const {
    launched = 0;
    planned_grids.clear();
    for (const dp::KernelLaunch& next : dp::launches(plan_)) {
      planned_grids.push_back(next.launch.groups);
    }
    const cudaError_t status = c_.query_rows == 0    ? decode()
                               : c_.query_rows == 16 ? prefill<16>()
                               : c_.query_rows == 64 ? prefill<64>()
                                                     : prefill<128>();
    require(status == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess, "a launch failed");
    require(launched == planned_grids.size(), "a planned launch did not run");
    buffers_.check_guards();
  }

  /// Compares every output of the step with the reference, and returns their number.
  [[nodiscard]] int64_t check() const {
    const std::vector<half> output = buffers_.read<half>("output");
    int64_t row = 0;
    for (std::size_t i = 0; i < c_.keys.size(); ++i) {
      const int64_t keys = c_.keys[i];
      for (int64_t end = keys - c_.step().queries_of(i).raw() + 1; end <= keys; ++end) {
        for (int head = 0; head < c_.heads; ++head, ++row) {
          const std::vector<double> wanted = attend(i, row, end);
          for (int d = 0; d < dim; ++d) {
            require(std::abs(double{float{output.at(row * dim + d)}} - wanted[d]) < 4e-3,
                    "an output is wrong");
          }
        }
      }
    }
    return row * dim;
  }

 private:
  using Variant = fi::DefaultAttention<false, true, false, false>;
  static constexpr auto no_rotation = fi::PosEncodingMode::kNone;

  half noise() { return std::normal_distribution<float>{0, 1}(random_); }

  // Deals out the pages at random, and fills only the slots that a sequence holds.
  void fill_pools() {
    const dp::AttentionRequest layer = c_.layer();
    std::vector<int32_t> list(layer.cache.pages.value() - 1);
    std::iota(list.begin(), list.end(), 1);
    std::shuffle(list.begin(), list.end(), random_);
    keys_ = buffers_.read<half>("key_pool");
    values_ = keys_;
    auto next = list.begin();
    for (std::size_t i = 0; i < c_.keys.size(); ++i) {
      const dp::Span<> seen = dp::seen_keys(layer, c_.keys[i], c_.step().queries_of(i))->pages;
      pages_.emplace_back(seen.first, 0).insert(pages_.back().end(), next, next + seen.count);
      next += seen.count;
      for (int64_t key = seen.first * c_.page_tokens; key < c_.keys[i]; ++key) {
        for (int n = 0; n < c_.kv_heads * dim; ++n) {
          keys_.at(offset(i, key, n / dim) + n % dim) = noise();
          values_.at(offset(i, key, n / dim) + n % dim) = noise();
        }
      }
    }
    buffers_.write("page_table", list);
    buffers_.write("key_pool", keys_);
    buffers_.write("value_pool", values_);
  }

  [[nodiscard]] int64_t offset(std::size_t sequence, int64_t key, int64_t head) const {
    return pages_[sequence][key / c_.page_tokens] * strides_[0] +
           key % c_.page_tokens * strides_[1] + head * strides_[2];
  }

  // The output of one row of the queries, whose own key is the last before `end`.
  [[nodiscard]] std::vector<double> attend(std::size_t sequence, int64_t row, int64_t end) const {
    std::vector<double> sums(dim);
    double total = 0;
    for (int64_t key = c_.window == 0 ? 0 : std::max<int64_t>(end - c_.window, 0); key < end;
         ++key) {
      const int64_t at = offset(sequence, key, row % c_.heads / (c_.heads / c_.kv_heads));
      double score = 0;
      for (int d = 0; d < dim; ++d) {
        score += float{q_[row * dim + d]} * float{keys_[at + d]};
      }
      const double weight = std::exp(score * scale);
      total += weight;
      for (int d = 0; d < dim; ++d) {
        sums[d] += weight * float{values_[at + d]};
      }
    }
    for (double& sum : sums) {
      sum = total == 0 ? 0 : sum / total;
    }
    return sums;
  }

  [[nodiscard]] int32_t* array(dp::Span<> place) const {
    return buffers_.at<int32_t>("table") + place.first;
  }

  // The parameters that both kernels have.
  template <class Params>
  [[nodiscard]] Params common_params() const {
    const dp::FlashInferArrays& at = plan_.arrays;
    Params params;
    params.q = buffers_.at<half>("q");
    params.o = buffers_.at<half>("output");
    params.paged_kv = fi::paged_kv_t<half, int32_t>(
        c_.kv_heads, c_.page_tokens, dim, plan_.batch, fi::QKVLayout::kNHD,
        buffers_.at<half>("key_pool"), buffers_.at<half>("value_pool"), strides_,
        buffers_.at<int32_t>("page_table"), array(at.kv_indptr), array(at.last_page_len));
    params.num_qo_heads = c_.heads;
    params.q_stride_n = c_.heads * dim;
    params.q_stride_h = dim;
    params.window_left = c_.window - 1;
    params.sm_scale = scale;
    params.padded_batch_size = plan_.work.work_items;
    params.request_indices = array(at.request_indices);
    params.kv_tile_indices = array(at.kv_tile_indices);
    params.o_indptr = array(at.o_indptr);
    params.kv_chunk_size_ptr = array(at.kv_chunk_size);
    params.block_valid_mask = reinterpret_cast<bool*>(array(at.block_valid_mask));
    return params;
  }

  [[nodiscard]] cudaError_t decode() const {
    using Params = fi::BatchDecodeParams<half, half, half, int32_t>;
    return fi::BatchDecodeWithPagedKVCacheDispatched<dim, no_rotation, Variant>(
        common_params<Params>(), buffers_.at<half>("partials"), buffers_.at<float>("log_sums"),
        false, nullptr);
  }

  template <int Rows>
  [[nodiscard]] cudaError_t prefill() const {
    const dp::FlashInferArrays& at = plan_.arrays;
    auto params = common_params<fi::BatchPrefillPagedParams<half, half, half, int32_t>>();
    params.group_size = fi::uint_fastdiv(c_.heads / c_.kv_heads);
    params.q_indptr = array(at.q_indptr);
    params.qo_tile_indices = array(at.qo_tile_indices);
    params.merge_indptr = array(at.merge_indptr);
    params.max_total_num_rows = at.merge_indptr.count - 1;
    params.total_num_rows = reinterpret_cast<std::uint32_t*>(array(at.total_num_rows));
    return fi::BatchPrefillWithPagedKVCacheDispatched<Rows, dim, dim, no_rotation, false,
                                                      fi::MaskMode::kCausal, Variant>(
        params, buffers_.at<half>("partials"), buffers_.at<float>("log_sums"), false, nullptr);
  }

  // The scores are large enough that a few keys decide each output, so that a missing key shows.
  static constexpr float scale = 0.25F;

  AttentionCase c_;
  dp::FlashInferPlan plan_;
  Buffers buffers_;
  std::mt19937 random_{1};
  int64_t strides_[4] = {};
  std::vector<half> q_;
  std::vector<half> keys_;
  std::vector<half> values_;
  std::vector<std::vector<int32_t>> pages_;
};

}  // namespace

int main() {
  int failures = 0;
  for (const AttentionCase& c : engines::flashinfer_cases()) {
    std::fprintf(stderr, "%s %s: ", c.kernel.c_str(), c.name.c_str());
    try {
      const Step step{c};
      step.run();
      std::fprintf(stderr, "%lld outputs are right\n", static_cast<long long>(step.check()));
      if (c.is_recorded()) std::fputs(engines::attention_lines(c, step.plan()).c_str(), stdout);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      ++failures;
    }
  }
  return failures == 0 ? 0 : 1;
}
