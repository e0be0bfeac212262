// Checks that a call's arguments agree, on the fast path that skips the solver (quick.hpp).
#pragma once

#include "../launch/kernel_rules.hpp"
#include "quick_tensors.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Records a number in the first argument that is the `named` tensor, and gives that argument. The
/// result is null if there is none, or if the tensor lacks the number's dimension.
DISPATCHPLAN_INLINE inline Operand* add_to_tensor(const Site& site, const Number& number,
                                                  const Layout* named) noexcept {
  Operand* tensor = site.tensors;
  while (tensor != nullptr && tensor->layout != named) {
    tensor = tensor->next;
  }
  if (tensor == nullptr || static_cast<uint32_t>(number.index) >= tensor->rank) return nullptr;
  note_passed(*tensor, number);
  return tensor;
}

/// Adds to the job, or to its tensors, what a number says that the kernel knows.
DISPATCHPLAN_INLINE inline bool add_number(QuickJob& job, const Site& site,
                                           PassedNumber& passed) noexcept {
  using Kind = Number::Kind;
  const Number& number = *passed.number;
  if (number.kind < Kind::length) {
    uint32_t& gets = number.kind == Kind::extent ? job.gets_extent
                     : number.kind == Kind::base ? job.gets_base
                                                 : job.gets_tiles;
    gets |= 1U << number.index;
    return number.kind == Kind::extent || number.divisor == 1;  // Only an extent may be divided.
  }
  for (int i = 1; DISPATCHPLAN_UNLIKELY(i < 3 && number.tensors[i] != nullptr); ++i) {
    if (add_to_tensor(site, number, number.tensors[i]) == nullptr) return false;
  }
  passed.tensor = add_to_tensor(site, number, number.tensors[0]);
  return passed.tensor != nullptr;
}

/// The slow path of `set_value`, for any kind of number. It gives false if a division leaves a
/// rest, or if tensors that share a stride disagree.
DISPATCHPLAN_NOINLINE inline bool set_exact_value(const Site& site, const QuickJob& job,
                                                  PassedNumber& passed) noexcept {
  using Kind = Number::Kind;
  const Number& number = *passed.number;
  const auto d = static_cast<uint32_t>(number.index);
  const Xyz<uint64_t> extent = {job.extent[0], job.extent[1], job.extent[2]};
  const uint64_t value = undivided(passed, site.kernel, {0, 0, 0}, extent);
  if (number.divisor.raw() <= 0 || value > size_max) return false;
  passed.value = value / number.divisor.unchecked();
  if (passed.value * number.divisor.unchecked() != value) return false;
  if (number.kind < Kind::length) return true;
  const Operand& own = *passed.tensor;
  if (number.kind == Kind::length) return !own.follows_grid(d) || own.walks[d].number == 1;
  Checks checks;
  if (number.kind == Kind::remainder) check_remainder(checks, site.policy.limits(), passed);
  bool all_agree = !number.counts_bytes || own.layout->bits != 4;
  for_each_owner(site, number, [&](const Operand& tensor) {
    all_agree = all_agree && tensor.strides[d] == own.strides[d] &&
                (!number.counts_bytes || tensor.layout->bits == own.layout->bits);
  });
  return checks.ok() && all_agree;
}

/// Gives a number its value in the job's one launch, and tells whether its parameter holds it.
DISPATCHPLAN_INLINE inline bool set_value(const Site& site, const QuickJob& job,
                                          PassedNumber& passed) noexcept {
  const Number& number = *passed.number;
  const bool is_usual = number.divisor == 1 && !number.counts_bytes && number.tensors[1] == nullptr;
  if (is_usual && number.kind == Number::Kind::stride) {
    passed.value = passed.tensor->strides[number.index];
  } else if (is_usual && number.kind == Number::Kind::extent) {
    passed.value = job.extent[number.index];
  } else if (!set_exact_value(site, job, passed)) {
    return false;
  }
  return passed.value <= passed.most;
}

/// Whether the kernel can stop at the end of each axis, and can locate a piece on each axis that
/// may be cut. These are `check_axis` and `check_cut` of rules.hpp, on masks with a bit per axis.
DISPATCHPLAN_INLINE inline bool knows_its_axes(const Site& site, const QuickJob& job) noexcept {
  const Oversize oversize = site.policy.oversize();
  const uint32_t endless = ~(job.gets_extent | job.finds_end);        // The axes of unknown end.
  const uint32_t needs_extent = job.gets_extent | job.gets_base | 1;  // x needs an extent.
  if ((needs_extent & ~job.known) != 0) return false;
  for (int on = 0; job.overhang != 0 && on < 3; ++on) {
    if (has_bit(endless, on) && job.extent[on] % site.kernel.tile[on].unchecked() != 0)
      return false;
  }
  if (oversize != Refuse && oversize != Split) {
    const uint32_t loops_or_folds = oversize == Fold ? 7U : uint32_t{oversize};
    if ((job.known & loops_or_folds & endless & ~job.gets_tiles) != 0) return false;
  }
  const uint32_t cut = job.known & static_cast<uint32_t>(axes_to_cut(site.kernel));
  if (cut == 0) return true;
  const uint32_t uncuttable =
      job.compound | (job.stated & ~job.gets_base) | (job.finds_end & ~job.gets_extent);
  return site.bare_pointer < 0 && (cut & uncuttable) == 0;
}

/// Adds all arguments to the job, and tells whether they agree.
DISPATCHPLAN_INLINE inline bool add_arguments(QuickJob& job, const Site& site) noexcept {
  if (site.stated_extent != nullptr) {
    for_each_axis([&](int on) {
      const OptionalSize& stated = site.stated_extent->items[on];
      job.extent[on] = stated.value_or(1).unchecked();
      job.stated |= stated.given() ? 1U << on : 0;
    });
    job.known = job.stated;
    if (site.stated_extent->is_checked) job.finds_end = job.stated;
  }
  for (PassedNumber* passed = site.numbers; passed != nullptr; passed = passed->next) {
    if (DISPATCHPLAN_UNLIKELY(!add_number(job, site, *passed))) return false;
  }
  for (Operand* tensor = site.tensors; tensor != nullptr; tensor = tensor->next) {
    if (DISPATCHPLAN_UNLIKELY(!add_tensor(job, site, *tensor))) return false;
  }
  if (job.has_per && !per_lengths_agree(job, site)) return false;
  for (PassedNumber* passed = site.numbers; passed != nullptr; passed = passed->next) {
    if (DISPATCHPLAN_UNLIKELY(!set_value(site, job, *passed))) return false;
  }
  return site.tensor_count <= site.policy.limits().max_bindings && knows_its_axes(site, job);
}

// NOLINTNEXTLINE(misc-definitions-in-headers)
DISPATCHPLAN_DETAIL_SOLVER Sizes quick_extent(const Site& site) noexcept {
  const Xyz<uint64_t> tile = values(site.kernel.tile);
  QuickJob job;
  if (has_zero(tile)) return {0};
  job.overhang = (tile.x - 1) | (tile.y - 1) | (tile.z - 1);  // At least any tile minus 1.
  job.room_bits = FastPath::tensor_bytes(site.policy) * 8;
  if (job.overhang >> 15 != 0 || job.room_bits == 0 || !add_arguments(job, site)) return {0};
  return {static_cast<int64_t>(job.extent[0]), static_cast<int64_t>(job.extent[1]),
          static_cast<int64_t>(job.extent[2])};
}

// NOLINTNEXTLINE(misc-definitions-in-headers)
DISPATCHPLAN_DETAIL_SOLVER bool has_registers(const Limits& limits, Size threads, Size registers,
                                              Size shared_bytes) noexcept {
  Checks checks;
  groups_per_core(checks, limits, {threads, checks.size("registers", registers), shared_bytes});
  return checks.ok();
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
