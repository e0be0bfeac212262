// What a `Problem` asks for, restated in 128-bit arithmetic from the comments on its fields. Only
// the occupancy of a kernel is taken from the library. Where it may be cut is in problem_cuts.hpp.
#pragma once

#include <array>
#include <dispatchplan/planner/audit.hpp>
#include <vector>

#include "problem_source.hpp"
#include "view.hpp"

namespace promise {

/// A number for each axis of the work, or for each dimension of a tensor.
using Box = std::array<Wide, dp::max_rank>;

inline Box box_of(const dp::Dims& dims) {
  Box box = {};
  std::copy(dims.begin(), dims.end(), box.begin());
  return box;
}

inline Wide greatest_divisor(Wide a, Wide b) { return b == 0 ? a : greatest_divisor(b, a % b); }
inline Wide least_multiple(Wide a, Wide b) { return times(a / greatest_divisor(a, b), b); }
inline bool is_power_of_two(Wide n) { return n > 0 && (n & (n - 1)) == 0; }

inline Wide bits_of(const dp::Tensor& tensor) {
  return tensor.block_bytes.given() ? wide(tensor.block_bytes.value_or(0)) * 8
                                    : dp::bits_of(tensor.type);
}

inline bool has_same_shape(const dp::Tensor& a, const dp::Tensor& b) {
  return bits_of(a) == bits_of(b) &&
         std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end());
}

/// The entries of its first dimension that each buffer of a tensor has room for.
inline Wide segment_rows(const dp::Tensor& tensor) {
  return wide(tensor.rows_per_segment.value_or(INT64_MAX));
}

inline bool has_segments(const dp::Tensor& tensor) {
  return tensor.shape.size() != 0 && segment_rows(tensor) < wide(tensor.shape[0]);
}

inline dp::Along walk_of(const dp::Tensor& tensor, uint32_t i) {
  return tensor.walks.size() == 0 ? dp::whole : tensor.walks[i];
}

/// The entries of each dimension of a tensor that a box of the work takes.
inline Box lengths_of(const dp::Tensor& tensor, const Box& box) {
  Box lengths = {};
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    const dp::Along walk = walk_of(tensor, i);
    lengths[i] =
        walk.is_whole() ? wide(tensor.shape[i]) : ceiling(box[walk.axis], wide(walk.items));
  }
  return lengths;
}

inline Box strides_of(const dp::Tensor& tensor, const Box& box) {
  const Box lengths = lengths_of(tensor, box);
  Box strides = {};
  Wide step = 1;
  for (uint32_t i = tensor.shape.size(); i > 0; --i) {
    strides[i - 1] = tensor.strides.size() == 0 ? step : wide(tensor.strides[i - 1]);
    step = times(step, tensor.is_workspace ? lengths[i - 1] : wide(tensor.shape[i - 1]));
  }
  return strides;
}

/// The dimension that `outer` steps over exactly, so that a kernel may take its stride from that
/// dimension's length. If there is none, this is `outer` itself.
inline uint32_t inner_dimension(const dp::Tensor& tensor, uint32_t outer) {
  const Box strides = strides_of(tensor, {});
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    const bool both_move = tensor.shape[outer] != 1 && tensor.shape[i] != 1 && strides[i] != 0;
    if (both_move && times(wide(tensor.shape[i]), strides[i]) == strides[outer]) return i;
  }
  return outer;
}

/// The bits from the first element of a tensor that a box reaches through the last, or 0 for none.
inline Wide reached_bits(const dp::Tensor& tensor, const Box& box) {
  const Box lengths = lengths_of(tensor, box);
  const Box strides = strides_of(tensor, box);
  Wide last = 0;
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    if (lengths[i] == 0) return 0;
    last += times(lengths[i] - 1, strides[i]);
  }
  return times(last + 1, bits_of(tensor));
}

inline Wide stride_alignment_of(const dp::Kernel& kernel, const dp::Tensor& tensor) {
  return wide(tensor.stride_alignment_bytes.value_or(kernel.stride_alignment_bytes));
}

/// The grid axis on which a kernel has its i-th axis of the work.
inline int grid_axis_of(const dp::detail::PlacedKernel& placed, uint32_t i) {
  if (i < placed.axis_counts.x) return 0;
  return i < placed.axis_counts.x + placed.axis_counts.y ? 1 : 2;
}

inline dp::Xyz<Wide> extent_of(const dp::detail::PlacedKernel& placed, const Box& box) {
  dp::Xyz<Wide> extent;
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    Wide& items = extent[grid_axis_of(placed, i)];
    items = times(items, ceiling(box[placed.axes[i].axis], wide(placed.axes[i].items)));
  }
  return extent;
}

/// The entries of each dimension of a tensor that a kernel steps through for a box, with all the
/// padding of its tiles.
inline Box padded_lengths(const dp::detail::PlacedKernel& placed, const dp::Tensor& tensor,
                          Box box) {
  for (uint32_t i = 0; i < placed.axes.size(); ++i) {
    const int on = grid_axis_of(placed, i);
    const Wide cluster = times(wide(placed.kernel.tile[on]), wide(placed.kernel.cluster[on]));
    Wide& items = box[placed.axes[i].axis];
    items =
        padded(items, times(wide(placed.axes[i].items), placed.axis_counts[on] > 1 ? 1 : cluster));
  }
  Box lengths = lengths_of(tensor, box);
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    lengths[i] = padded(lengths[i], wide(walk_of(tensor, i).pad));
  }
  return lengths;
}

/// The last offset that a kernel computes into a tensor for a box.
inline Wide last_offset(const dp::detail::PlacedKernel& placed, const dp::Tensor& tensor,
                        const Box& box) {
  const Box lengths =
      tensor.has_padding ? padded_lengths(placed, tensor, box) : lengths_of(tensor, box);
  const Box strides = strides_of(tensor, box);
  Wide last = 0;
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    last += times(lengths[i] - 1, strides[i]);
  }
  return last;
}

/// The most that a loop over one dimension of a tensor counts to. On a `whole` dimension, that is
/// the step of a whole group from the last entry.
inline Wide loop_end(const dp::detail::PlacedKernel& placed, const dp::Tensor& tensor,
                     const Box& box) {
  const Box lengths = padded_lengths(placed, tensor, box);
  Wide end = *std::max_element(lengths.begin(), lengths.end());
  for (uint32_t i = 0; i < tensor.shape.size(); ++i) {
    if (walk_of(tensor, i).is_whole())
      end = std::max(end, wide(tensor.shape[i]) - 1 + volume(numbers(placed.kernel.group_size)));
  }
  return end;
}

/// The fewest bytes, in whole blocks, that lie between an aligned offset and `offset`, or -1 if no
/// number does. This solves blocks * block = offset modulo the alignment, by Newton's inverse.
inline Wide least_remainder(Wide offset, Wide block, Wide alignment) {
  const Wide common = greatest_divisor(block, alignment);
  const Wide period = alignment / common;
  const Wide odd = block / common % period;
  Wide inverse = 1;
  for (int i = 0; i < 6; ++i) {
    inverse = inverse * (2 + period - odd * inverse % period) % period;
  }
  const Wide bytes = times(offset / common % period * inverse % period, block);
  return offset % common == 0 && bytes <= offset ? bytes : -1;
}

/// The rules that something breaks.
class Faults {
 public:
  void unless(bool holds, dp::Exceeded exceeded, const char* tensor = "") {
    if (!holds) found_.push_back({dp::ErrorCode::device_limit, exceeded, tensor});
  }

  void unless(bool holds, dp::ErrorCode code, const char* tensor = "") {
    if (!holds) found_.push_back({code, dp::Exceeded::none, tensor});
  }

  [[nodiscard]] bool any() const { return !found_.empty(); }

  /// Whether an error has the code, the exceeded limit and the tensor of one of these faults.
  [[nodiscard]] bool explain(const dp::Error& error) const {
    return std::any_of(found_.begin(), found_.end(), [&](const Fault& fault) {
      return fault.code == error.code && fault.exceeded == error.exceeded &&
             same_name(fault.tensor, error.tensor);
    });
  }

 private:
  struct Fault {
    dp::ErrorCode code;
    dp::Exceeded exceeded;
    const char* tensor;
  };
  std::vector<Fault> found_;
};

/// The rules of one problem under one policy. All but `is_well_formed` need a well-formed problem.
class Rules {
 public:
  /// How the pieces of a job may start: with the remainders of the whole job, or with any.
  enum class Start { aligned, anywhere };

  Rules(const dp::Policy& policy, const AnyProblem& job) : policy_(policy), job_(job) {
    for (uint32_t axis = 0; axis < job.axes().size(); ++axis) {
      work_[axis] = wide(job.axes()[axis].extent);
    }
    uncut_ = first_segment();
  }

  [[nodiscard]] const AnyProblem& job() const { return job_; }
  [[nodiscard]] const dp::Limits& device() const { return policy_.limits(); }
  [[nodiscard]] const Box& work() const { return work_; }

  /// The largest piece, which is all of the work or one segment of it.
  [[nodiscard]] const Box& uncut() const { return uncut_; }

  /// Whether a job that may be cut has a tensor that does not say what walks it.
  [[nodiscard]] bool lacks_walks() const {
    const auto lacks = [](const dp::Tensor& t) { return t.walks.size() != t.shape.size(); };
    const auto is_in_segments = [](const dp::Tensor& t) { return t.rows_per_segment.given(); };
    const auto& all = job_.tensors();
    return (policy_.allows_pieces() || std::any_of(all.begin(), all.end(), is_in_segments)) &&
           std::any_of(all.begin(), all.end(), lacks);
  }

  /// Whether every number is in its range, and the parts of the problem agree with one another.
  [[nodiscard]] bool is_well_formed() const {
    bool holds = policy_.error().code == dp::ErrorCode::ok && job_.axes().given() <= 8 &&
                 job_.kernels().given() >= 1 && job_.kernels().given() <= 3 &&
                 job_.tensors().given() <= 9 && job_.workspace_offset_bytes.ok() &&
                 job_.max_workspace_bytes.value_or(0).ok();
    for (const dp::detail::WorkAxis& axis : job_.axes()) {
      holds = holds && axis.extent.ok() && wide(axis.cut_multiple) >= 1;
    }
    for (const dp::detail::PlacedKernel& placed : job_.kernels()) {
      holds = holds && is_well_formed(placed);
    }
    return holds;
  }

  /// The kernels whose grids have items, in order.
  [[nodiscard]] std::vector<const dp::detail::PlacedKernel*> working() const {
    std::vector<const dp::detail::PlacedKernel*> kernels;
    for (const dp::detail::PlacedKernel& placed : job_.kernels()) {
      if (volume(extent_of(placed, work_)) != 0) kernels.push_back(&placed);
    }
    return kernels;
  }

  [[nodiscard]] bool needs_one_launch() const {
    const auto kernels = working();
    return std::any_of(kernels.begin(), kernels.end(),
                       [](const auto* placed) { return placed->kernel.all_resident; });
  }

  /// Whether a tensor ends past the largest size.
  [[nodiscard]] bool overflows() const {
    return std::any_of(job_.tensors().begin(), job_.tensors().end(), [&](const dp::Tensor& used) {
      return wide(used.offset_bytes) + ceiling(reached_bits(used, work_), 8) > INT64_MAX;
    });
  }

  /// The i-th tensor of a kernel.
  [[nodiscard]] const dp::Tensor& tensor(const dp::detail::PlacedKernel& placed, uint32_t i) const {
    return job_.tensors()[placed.tensors.first + i];
  }

  /// The faults that no cut can help.
  [[nodiscard]] Faults fixed_faults() const {
    Faults faults;
    for (const dp::detail::PlacedKernel& placed : job_.kernels()) {
      group_faults(faults, placed.kernel);
      for (uint32_t i = 0; i < placed.tensors.count; ++i) {
        faults.unless(is_aligned(placed, tensor(placed, i)), dp::ErrorCode::not_multiple,
                      tensor(placed, i).name);
      }
      if (volume(extent_of(placed, work_)) != 0) job_faults(faults, placed);
    }
    return faults;
  }

  /// The faults of the tensors of one kernel, for pieces of the size `box`.
  void tensor_faults(Faults& faults, const dp::detail::PlacedKernel& placed, const Box& box,
                     Start start) const {
    for (uint32_t i = 0; i < placed.tensors.count; ++i) {
      const dp::Tensor& used = tensor(placed, i);
      const Wide bits = reached_bits(used, box);
      if (bits == 0) continue;
      const Wide block = ceiling(bits_of(used), 8);
      Wide gap = least_remainder(wide(used.offset_bytes), block, binding_alignment(device()));
      const bool may_shift = start == Start::anywhere || uncut_ != work_;
      if (may_shift && placed.kernel.adds_remainders && !used.is_workspace) {
        gap = least_multiple(block, binding_alignment(device())) - block;
      }
      const Wide last = last_offset(placed, used, box) + gap * 8 / bits_of(used);
      faults.unless(is_addressable(policy_, used.limit, last, bits_of(used)) &&
                        loop_end(placed, used, box) <= largest(policy_, used.limit),
                    dp::ErrorCode::index_limit, used.name);
      faults.unless(padded(gap + ceiling(bits, 8), device().binding_granule_bytes) <=
                        std::min(device().max_binding_bytes, device().max_buffer_bytes),
                    dp::Exceeded::buffer_size, used.name);
    }
    tiled_axis_faults(faults, placed, box);
  }

  /// The faults of pieces of the size `box`. A fold that has no room for twice its groups counts as
  /// a fault, so a box without any surely fits.
  [[nodiscard]] Faults faults_of(const Box& box, Start start) const {
    Faults faults;
    for (const dp::detail::PlacedKernel* placed : working()) {
      tensor_faults(faults, *placed, box, start);
      grid_faults(faults, placed->kernel, extent_of(*placed, box));
      faults.unless(has_dense_offsets(*placed, box), dp::ErrorCode::index_limit);
    }
    workspace_faults(faults, box);
    return faults;
  }

  /// Whether the offsets of a kernel that describes no tensor fit, for pieces of the size `box`.
  [[nodiscard]] bool has_dense_offsets(const dp::detail::PlacedKernel& placed,
                                       const Box& box) const {
    return placed.tensors.count != 0 ||
           promise::has_dense_offsets(policy_, extent_of(placed, box), extent_of(placed, work_),
                                      numbers(placed.kernel.tile));
  }

  /// The faults of the workspace, for pieces of the size `box`.
  void workspace_faults(Faults& faults, const Box& box) const {
    const Wide bytes = workspace_bytes(box);
    faults.unless(bytes <= device().max_buffer_bytes, dp::Exceeded::buffer_size);
    faults.unless(bytes <= wide(job_.max_workspace_bytes.value_or(INT64_MAX)),
                  dp::ErrorCode::too_large);
  }

  /// The most groups of a kernel that are known to run at once.
  [[nodiscard]] Wide resident(const dp::Kernel& kernel) const {
    const Wide by_cores =
        times(device().cores, has_occupancy(kernel) ? occupancy(kernel)->resident_groups : 1);
    if (!kernel.max_clusters.given()) return kernel.registers.given() ? by_cores : device().cores;
    const Wide stated =
        times(wide(kernel.max_clusters.value_or(0)), volume(numbers(kernel.cluster)));
    return kernel.all_resident && has_occupancy(kernel) && device().cores != 0
               ? std::min(stated, by_cores)
               : stated;
  }

  /// The end of the workspace, whose tensors lie one after the other in the order of first mention.
  [[nodiscard]] Wide workspace_bytes(const Box& box) const {
    Wide alignment = 0;
    for (const dp::detail::PlacedKernel& placed : job_.kernels()) {
      for (uint32_t i = 0; i < placed.tensors.count; ++i) {
        if (!tensor(placed, i).is_workspace) continue;
        alignment = std::max({alignment, Wide{16}, binding_alignment(device()),
                              stride_alignment_of(placed.kernel, tensor(placed, i))});
      }
    }
    if (alignment == 0) return 0;
    Wide end = wide(job_.workspace_offset_bytes);
    for (const dp::Tensor& used : job_.tensors()) {
      const auto is_it = [&](const dp::Tensor& other) { return same_name(other.name, used.name); };
      if (!used.is_workspace || std::any_of(job_.tensors().begin(), &used, is_it)) continue;
      end = padded(end, alignment) + ceiling(reached_bits(used, box), 8);
    }
    return padded(end, device().binding_granule_bytes);
  }

 private:
  // Gives the box of one segment, as the first tensor that has several describes it.
  [[nodiscard]] Box first_segment() const {
    Box box = work_;
    const auto* used = std::find_if(job_.tensors().begin(), job_.tensors().end(), has_segments);
    if (used != job_.tensors().end() && walk_of(*used, 0).axis < dp::max_rank)
      box[used->walks[0].axis] = times(wide(used->walks[0].items), segment_rows(*used));
    return box;
  }

  [[nodiscard]] bool is_well_formed(const dp::Along& along) const {
    return along.axis < job_.axes().size() && wide(along.items) >= 1;
  }

  [[nodiscard]] static bool is_well_formed(const dp::Kernel& kernel) {
    bool holds =
        kernel.shared_bytes.ok() && kernel.static_shared_bytes.ok() && kernel.barriers.ok() &&
        kernel.registers.value_or(0).ok() && wide(kernel.max_threads.value_or(1)) >= 1 &&
        kernel.max_clusters.value_or(0).ok() && wide(kernel.max_tiles.value_or(1)) >= 1 &&
        is_power_of_two(wide(kernel.stride_alignment_bytes)) && kernel.split_axes <= dp::Axes::xyz;
    for (const dp::Sizes& v :
         {kernel.group_size, kernel.tile, kernel.cluster, kernel.split_multiple}) {
      holds = holds && std::min({wide(v.x), wide(v.y), wide(v.z)}) >= 1;
    }
    return holds;
  }

  [[nodiscard]] bool is_well_formed(const dp::Tensor& used) const {
    const uint64_t rank = used.shape.given();
    bool holds = *used.name != '\0' && used.access <= dp::Access::update && rank <= 8 &&
                 used.type <= dp::ElementType::fp8_e5m2_fnuz &&
                 used.limit <= dp::OffsetLimit::i64 && bits_of(used) >= 1 &&
                 used.offset_bytes.ok() &&
                 is_power_of_two(wide(used.stride_alignment_bytes.value_or(1))) &&
                 (used.walks.given() == 0 || used.walks.given() == rank) &&
                 (used.strides.given() == 0 || used.strides.given() == rank) &&
                 (!used.is_workspace || (used.offset_bytes == 0 && used.strides.given() == 0));
    for (uint32_t i = 0; holds && i < rank; ++i) {
      const dp::Along walk = walk_of(used, i);
      holds =
          used.shape[i].ok() && (used.strides.given() == 0 || used.strides[i].ok()) &&
          wide(walk.pad) >= 1 &&
          (walk.is_whole() || (is_well_formed(walk) &&
                               wide(used.shape[i]) == ceiling(work_[walk.axis], wide(walk.items))));
    }
    if (!holds || !used.rows_per_segment.given()) return holds;
    const dp::Along rows = walk_of(used, 0);
    return !used.is_workspace && !rows.is_whole() &&
           segment_rows(used) >= (used.shape[0] == 0 ? 0 : 1) &&
           (!has_segments(used) ||
            uncut_[rows.axis] == times(wide(rows.items), segment_rows(used)));
  }

  [[nodiscard]] bool is_well_formed(const dp::detail::PlacedKernel& placed) const {
    bool holds = is_well_formed(placed.kernel) && placed.axes.given() <= 8;
    for (const dp::Along& along : placed.axes) {
      const auto is_it = [&](const dp::Along& other) { return other.axis == along.axis; };
      holds = holds && is_well_formed(along) && std::none_of(placed.axes.begin(), &along, is_it);
    }
    for (uint32_t i = 0; holds && i < placed.tensors.count; ++i) {
      const dp::Tensor& used = tensor(placed, i);
      holds = is_well_formed(used);
      bool is_known = !used.is_workspace || used.access != dp::Access::read;
      for (uint32_t t = 0; t < placed.tensors.first + i; ++t) {
        const dp::Tensor& other = job_.tensors()[t];
        is_known = is_known || same_name(used.name, other.name);
        const bool agree =
            used.is_workspace == other.is_workspace &&
            used.rows_per_segment.value_or(0) == other.rows_per_segment.value_or(0) &&
            (!used.is_workspace || has_same_shape(used, other));
        holds = holds && (!same_name(used.name, other.name) || (t < placed.tensors.first && agree));
      }
      holds = holds && is_known;
    }
    return holds;
  }

  [[nodiscard]] bool has_occupancy(const dp::Kernel& kernel) const {
    return (kernel.registers.given() || kernel.all_resident) && device().core.max_threads != 0;
  }

  [[nodiscard]] dp::Result<dp::Occupancy> occupancy(const dp::Kernel& kernel) const {
    const dp::Sizes& size = kernel.group_size;
    const dp::Size dynamic = dp::round_up(kernel.shared_bytes, device().shared_granule_bytes);
    return dp::occupancy(device(), {size.x * size.y * size.z, kernel.registers.value_or(0),
                                    dynamic + kernel.static_shared_bytes, kernel.barriers});
  }

  // A group's subgroups are dealt to the banks, and each takes its registers from its own bank.
  void register_faults(Faults& faults, const dp::Kernel& kernel, Wide threads) const {
    const dp::CoreResources& core = device().core;
    const Wide registers = wide(kernel.registers.value_or(0));
    if (core.registers == 0 || registers == 0) return;
    const Wide lanes = device().subgroup_size;
    const Wide per_bank = ceiling(ceiling(threads, lanes), core.register_banks);
    faults.unless(registers <= core.max_thread_registers &&
                      times(per_bank, padded(times(registers, lanes), core.register_granule),
                            core.register_banks) <= core.registers,
                  dp::Exceeded::registers);
  }

  void group_faults(Faults& faults, const dp::Kernel& kernel) const {
    using Code = dp::ErrorCode;
    const Wide threads = volume(numbers(kernel.group_size));
    const Wide cluster = volume(numbers(kernel.cluster));
    const Wide fixed = wide(kernel.static_shared_bytes);
    for (int axis = 0; axis < 3; ++axis) {
      faults.unless(wide(kernel.group_size[axis]) <= device().max_group_size[axis],
                    dp::Exceeded::group_size);
      faults.unless(wide(kernel.tile[axis]) <= max_index(policy_), Code::index_limit);
    }
    faults.unless(threads <= std::min<Wide>({device().max_group_threads, UINT32_MAX,
                                             wide(kernel.max_threads.value_or(INT64_MAX))}),
                  dp::Exceeded::group_size);
    faults.unless(!kernel.power_of_two_group || is_power_of_two(threads), Code::not_power_of_two);
    faults.unless((device().allows_large_static_shared || fixed <= device().shared_opt_in_bytes) &&
                      fixed + padded(wide(kernel.shared_bytes), device().shared_granule_bytes) <=
                          std::min<Wide>(device().max_shared_bytes, INT64_MAX),
                  dp::Exceeded::shared_memory);
    faults.unless(cluster <= std::min<Wide>(device().max_cluster_groups, UINT16_MAX),
                  dp::Exceeded::cluster);
    faults.unless(kernel.max_clusters.value_or(1) != 0, dp::Exceeded::cluster);
    if (kernel.all_resident && !kernel.max_clusters.given()) {
      faults.unless(cluster == 1, Code::unsupported);
      faults.unless(device().cores != 0, Code::bad_limits);
    }
    if (!has_occupancy(kernel)) return register_faults(faults, kernel, threads);
    const dp::Error error = occupancy(kernel).error();
    faults.unless(error.code != Code::device_limit, error.exceeded);
    faults.unless(error.code == Code::ok || error.code == Code::device_limit, error.code);
  }

  [[nodiscard]] bool is_aligned(const dp::detail::PlacedKernel& placed,
                                const dp::Tensor& used) const {
    const Wide offset = wide(used.offset_bytes);
    const Wide block = ceiling(bits_of(used), 8);
    const Wide gap = least_remainder(offset, block, binding_alignment(device()));
    bool holds = (used.block_bytes.given() || offset % block == 0) &&
                 (placed.kernel.adds_remainders ? gap >= 0 : gap == 0);
    const Wide alignment = stride_alignment_of(placed.kernel, used);
    if (alignment == 1 || reached_bits(used, work_) == 0) return holds;
    const auto is_whole = [&](Wide n) { return times(n, bits_of(used)) % (alignment * 8) == 0; };
    const Box strides = strides_of(used, work_);
    for (uint32_t i = 0; i < used.shape.size(); ++i) {
      if (used.shape[i] == 1) continue;
      holds = holds && (strides[i] == 1 || is_whole(strides[i]));
      for (uint32_t j = 0; strides[i] == 1 && j < placed.axes.size(); ++j) {
        const Wide tile =
            times(wide(placed.axes[j].items), wide(placed.kernel.tile[grid_axis_of(placed, j)]));
        holds = holds && (placed.axes[j].axis != walk_of(used, i).axis ||
                          is_whole(ceiling(tile, wide(used.walks[i].items))));
      }
    }
    return holds && offset % alignment == 0;
  }

  void tiled_axis_faults(Faults& faults, const dp::detail::PlacedKernel& placed,
                         const Box& box) const {
    for (const dp::Along& along : placed.axes) {
      faults.unless(
          along.items == 1 || padded(box[along.axis], wide(along.items)) <= max_index(policy_),
          dp::ErrorCode::index_limit);
    }
  }

  void job_faults(Faults& faults, const dp::detail::PlacedKernel& placed) const {
    const dp::Kernel& kernel = placed.kernel;
    const dp::Xyz<Wide> extent = extent_of(placed, work_);
    faults.unless(placed.tensors.count <= device().max_bindings, dp::Exceeded::binding_count);
    for (int axis = 0; axis < 3; ++axis) {
      const Wide tile = wide(kernel.tile[axis]);
      const Wide cluster = times(tile, wide(kernel.cluster[axis]));
      const bool finds_tile = policy_.oversize() == dp::Fold || loops(policy_.oversize(), axis);
      faults.unless(!kernel.whole_tiles || extent[axis] % (finds_tile ? tile : cluster) == 0,
                    dp::ErrorCode::not_multiple);
    }
    for (const dp::Along& along : placed.axes) {
      faults.unless(!kernel.whole_tiles || work_[along.axis] % wide(along.items) == 0,
                    dp::ErrorCode::not_multiple);
    }
    for (uint32_t t = 0; kernel.whole_tiles && t < placed.tensors.count; ++t) {
      const dp::Tensor& used = tensor(placed, t);
      for (uint32_t i = 0; i < used.walks.size(); ++i) {
        faults.unless(wide(used.shape[i]) % wide(used.walks[i].pad) == 0,
                      dp::ErrorCode::not_multiple, used.name);
      }
    }
    if (kernel.takes_base) base_faults(faults, placed);
  }

  // A kernel that adds its base counts through the whole job, and its tiles restart in each
  // segment. So one of the last two segments has the tile that ends last.
  void base_faults(Faults& faults, const dp::detail::PlacedKernel& placed) const {
    const auto unit = [&](int on) {
      return times(wide(placed.kernel.tile[on]), wide(placed.kernel.cluster[on]));
    };
    const dp::Xyz<Wide> extent = extent_of(placed, work_);
    dp::Xyz<Wide> ends = {padded(extent.x, unit(0)), padded(extent.y, unit(1)),
                          padded(extent.z, unit(2))};
    for (uint32_t i = 0; i < placed.axes.size(); ++i) {
      const int on = grid_axis_of(placed, i);
      const Wide each = ceiling(uncut_[placed.axes[i].axis], wide(placed.axes[i].items));
      if (placed.axis_counts[on] > 1 || each == extent[on]) continue;
      const Wide last = padded(extent[on], each) - each;
      ends[on] = std::max(last + padded(extent[on] - last, unit(on)),
                          last - each + padded(each, unit(on)));
    }
    faults.unless(
        std::max({ends.x, ends.y, ends.z}) <= max_index(policy_) &&
            (placed.tensors.count != 0 || promise::has_dense_offsets(policy_, ends, ends, {})),
        dp::ErrorCode::index_limit);
    tiled_axis_faults(faults, placed, work_);
  }

  void grid_faults(Faults& faults, const dp::Kernel& kernel, const dp::Xyz<Wide>& extent) const {
    const dp::Xyz<Wide> size = numbers(kernel.group_size);
    const dp::Xyz<Wide> cluster = numbers(kernel.cluster);
    dp::Xyz<Wide> tiles;
    dp::Xyz<Wide> groups;  // The fewest groups that could do without a fold.
    dp::Xyz<Wide> most;
    bool is_within = true;
    for (int axis = 0; axis < 3; ++axis) {
      tiles[axis] = ceiling(extent[axis], wide(kernel.tile[axis]));
      groups[axis] = padded(tiles[axis], cluster[axis]);
      const bool is_loop = loops(policy_.oversize(), axis);
      const Wide reached = is_loop ? tiles[axis] + cluster[axis] : groups[axis];
      faults.unless(times(reached, wide(kernel.tile[axis])) <= max_index(policy_),
                    dp::ErrorCode::index_limit);
      if (is_loop) groups[axis] = cluster[axis];
      most[axis] = std::min<Wide>(
          {device().max_groups[axis], UINT32_MAX, device().max_axis_threads / size[axis]});
      most[axis] -= most[axis] % cluster[axis];
      is_within = is_within && groups[axis] <= most[axis];
    }
    const bool folds = policy_.oversize() == dp::Fold;
    const Wide total = volume(groups) * (folds && !is_within ? 2 : 1);
    faults.unless(!folds || std::max(volume(tiles), total - 1) <= max_index(policy_),
                  dp::ErrorCode::index_limit);
    faults.unless((folds ? volume(groups) <= volume(most) : is_within) &&
                      total <= device().max_total_groups &&
                      (is_unlimited(device().max_total_threads) ||
                       times(total, volume(size)) <= device().max_total_threads) &&
                      volume(tiles) <= wide(kernel.max_tiles.value_or(INT64_MAX)) &&
                      (!kernel.all_resident || total <= resident(kernel)),
                  dp::Exceeded::grid);
  }

  const dp::Policy& policy_;
  const AnyProblem& job_;
  Box work_ = {};
  Box uncut_ = {};
};

}  // namespace promise
