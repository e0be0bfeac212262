// The contracts of the general parts, and of occupancy.
#pragma once

#include <dispatchplan/device/best_occupancy.hpp>
#include <dispatchplan/layout/weighted.hpp>
#include <dispatchplan/text/layout.hpp>

#include "../support/promise.hpp"

namespace promise {

inline Outcome index_width(Source& source) {
  dp::IndexRequest tensor;
  const uint64_t rank = source.wild() ? source.below(10) : source.below(4);
  const bool strided = source.one_in(2);
  const bool tiled = source.one_in(2);
  for (uint64_t axis = 0; axis < rank; ++axis) {
    tensor.shape.push_back(source.magnitude(20));
    if (strided) tensor.strides.push_back(source.magnitude(24));
    if (tiled) tensor.pad_to.push_back(source.magnitude(8));
  }
  tensor.element_bits = source.size(1, 64);
  const auto verdict = dp::index_width(tensor);
  described(source, verdict);
  if (!verdict) return refused(source, verdict.error());
  Wide last = 0;
  Wide step = 1;
  for (auto axis = static_cast<uint32_t>(rank); axis > 0; --axis) {
    const Wide length = wide(tensor.shape[axis - 1]);
    last += times(std::max<Wide>(padded(length, tiled ? wide(tensor.pad_to[axis - 1]) : 1) - 1, 0),
                  strided ? wide(tensor.strides[axis - 1]) : step);
    step = times(step, length);
  }
  const Wide last_byte = step == 0 ? 0 : ceiling((last + 1) * wide(tensor.element_bits), 8) - 1;
  if (step == 0) last = 0;
  PROMISE(verdict->max_offset_elements == last && verdict->max_offset_bytes == last_byte);
  // The type must also hold the count of the offsets.
  const auto width_for = [](Wide count) {
    return int{count > INT32_MAX} + int{count > UINT32_MAX};
  };
  PROMISE(static_cast<int>(verdict->element_index) == width_for(last + 1));
  PROMISE(static_cast<int>(verdict->byte_index) == width_for(last_byte + 1));
  return Outcome::whole;
}

inline Outcome segments(Source& source) {
  const dp::Limits device = source.limits();
  const dp::Size rows = source.magnitude(24);
  const dp::Size bits = source.magnitude(20);
  if (const auto binding = dp::bind_at(device, rows, bits)) {
    bound(device, binding->offset_bytes, binding->size_bytes, wide(rows) + wide(bits));
    PROMISE(binding->offset_bytes + binding->remainder_bytes == wide(rows) &&
            binding->remainder_bytes + wide(bits) <= binding->size_bytes);
  }
  const auto plan = dp::plan_segments(device, rows, bits);
  described(source, plan);
  if (!plan) return refused(source, plan);
  PROMISE(plan->empty() == (wide(rows) * wide(bits) == 0));
  if (plan->empty()) return Outcome::skipped;
  const uint64_t i = sample(source, plan->size());
  const auto [span, binding] = (*plan)[i];
  Boxes boxes{i};
  PROMISE(span.first == boxes.axis(wide(rows), plan->rows_per_segment, span.count) &&
          boxes.count() == plan->size());
  PROMISE(Wide{binding.offset_bytes} * 8 == span.first * wide(bits) &&
          Wide{binding.size_bytes} * 8 >= span.count * wide(bits));
  bound(device, binding.offset_bytes, binding.size_bytes, ceiling(wide(rows) * wide(bits), 8));
  return plan->size() == 1 ? Outcome::whole : Outcome::cut;
}

/// Binds a view into a quantized tensor. The right offset is found by trying each one downwards.
inline Outcome bind_at(Source& source) {
  dp::Limits device = dp::devices::unlimited;
  device.binding_alignment_bytes = uint64_t{1} << source.below(9);
  device.binding_granule_bytes = uint64_t{1} << source.below(3);
  device.max_binding_bytes = 4 + source.below(8000);
  const uint64_t block = 1 + source.below(source.one_in(2) ? 8 : 300);
  const uint64_t offset = source.one_in(2) ? block * source.below(300) : source.below(5000);
  const uint64_t size = 1 + source.below(2000);
  const Wide alignment = binding_alignment(device);
  Wide start = offset - offset % alignment;
  while (start >= 0 && (offset - start) % block != 0) {
    start -= alignment;
  }
  const Wide bytes = padded(offset - start + size, device.binding_granule_bytes);
  const auto binding = dp::bind_at(device, offset, size, block);
  PROMISE(static_cast<bool>(binding) == (start >= 0 && bytes <= device.max_binding_bytes));
  if (!binding) {
    PROMISE((binding.error().exceeded == dp::Exceeded::buffer_size) == (start >= 0));
    return refused(source, binding.error());
  }
  PROMISE(binding->offset_bytes == start && binding->size_bytes == bytes &&
          binding->remainder_bytes == offset - start);
  return binding->remainder_bytes < alignment ? Outcome::whole : Outcome::cut;
}

inline Outcome workspace(Source& source) {
  dp::WorkspaceBuilder builder;
  Wide offsets[20] = {};
  Wide start = 0;
  Wide end = 0;
  const uint64_t count = source.below(source.wild() ? 20 : 6);
  for (uint64_t i = 0; i < count; ++i) {
    const dp::Size bytes = source.magnitude(32);
    const dp::Size alignment = source.power_of_two(0, 9);
    const bool overlaid = source.one_in(3);
    overlaid ? builder.overlay("region", bytes, alignment)
             : builder.add("region", bytes, alignment);
    offsets[i] = padded(overlaid ? start : end, std::max<Wide>(wide(alignment), 1));
    if (!overlaid) start = offsets[i];
    end = std::max(end, offsets[i] + wide(bytes));
  }
  const dp::Size floor = source.magnitude(32);
  const auto layout = builder.finish(floor);
  described(source, layout);
  if (!layout) return refused(source, layout.error());
  PROMISE(layout->required_bytes == end && layout->total_bytes == std::max(end, wide(floor)) &&
          layout->regions.size() == count);
  for (uint32_t i = 0; i < count; ++i) {
    PROMISE(layout->regions[i].offset_bytes == offsets[i]);
  }
  return Outcome::whole;
}

inline Outcome step(Source& source) {
  const dp::StepRequest request{source.magnitude(24), source.magnitude(30), source.size(1, 32),
                                source.maybe(source.magnitude(10))};
  const dp::Size each = source.magnitude(6);
  int calls = 0;
  const auto solved = dp::solve_step(request, [&](uint64_t size) {
    ++calls;
    return each * size + 100;
  });
  PROMISE(calls <= 66);
  described(source, solved);
  if (!solved) return refused(source, solved.error());
  const auto fits = [&](Wide size) {
    return wide(each) * size + 100 <= wide(request.budget_bytes);
  };
  const Wide whole = padded(std::max<Wide>(wide(request.extent), 1), wide(request.alignment));
  const Wide first = request.preferred.given() ? wide(request.preferred.value_or(0)) : whole;
  PROMISE(fits(solved->size) && solved->footprint_bytes == wide(each) * solved->size + 100 &&
          solved->count == ceiling(wide(request.extent), solved->size));
  if (fits(first)) {
    PROMISE(solved->size == first);
    return Outcome::whole;
  }
  PROMISE(solved->size % wide(request.alignment) == 0 && solved->size <= whole &&
          (solved->size == whole || !fits(solved->size + wide(request.alignment))));
  return Outcome::cut;
}

inline Outcome shares(Source& source) {
  const dp::Size total = source.magnitude(30);
  const dp::Size most = source.magnitude(8);
  const dp::Size unit = source.magnitude(8);
  if (const auto waves = dp::count_waves(total, most); waves && waves->count != 0) {
    PROMISE(waves->count == ceiling(wide(total), wide(most)) &&
            (waves->count - 1) * wide(most) + waves->last_groups == wide(total));
  }
  if (const auto share = dp::round_robin(total, most, unit); share && !share->empty()) {
    const Wide last = (*share)[share->size() - 1];
    PROMISE(last < wide(total) && last + wide(most) >= wide(total) &&
            last % wide(most) == wide(unit));
  }
  if (const auto tiles = dp::max_ragged_tiles(total, most, unit)) {
    PROMISE(*tiles >= ceiling(wide(total), wide(unit)) && *tiles <= wide(total));
  }
  const dp::Size weights[] = {total, unit, source.magnitude(30)};
  int64_t starts[5] = {};
  const dp::Size repeat = source.magnitude(8);
  if (const auto load =
          dp::partition_weighted(3, repeat, [&](uint64_t i) { return weights[i]; }, starts, 5)) {
    PROMISE(std::is_sorted(starts, starts + 5) && starts[0] == 0 && starts[4] == 3 * wide(repeat));
    PROMISE(Wide{*load} * 4 >=
            wide(repeat) * (wide(weights[0]) + wide(weights[1]) + wide(weights[2])));
  }
  const auto parts = dp::partition(total, most, unit);
  described(source, parts);
  if (!parts) return refused(source, parts);
  if (parts->empty()) return Outcome::skipped;
  const dp::Span<> last = (*parts)[parts->size() - 1];
  PROMISE(parts->size() <= wide(most) && parts->per_part % wide(unit) == 0 && last.count > 0 &&
          last.first + last.count == wide(total));
  PROMISE((parts->per_part - wide(unit)) * wide(most) < wide(total));
  return Outcome::whole;
}

inline Outcome buckets(Source& source) {
  const dp::Rounding rounding = source.choice(dp::Rounding::nearest);
  dp::BucketTable table{rounding};
  const dp::Size single = source.magnitude(4);
  const dp::Size power = source.power_of_two(5, 8);
  const dp::Size unit = source.size(1, 100);
  const dp::Size last = dp::round_up(source.size(257, 2000), unit);
  table.add(single).add_powers_of_two(power).add_multiples(unit, last);
  const dp::Size size = source.magnitude(12);
  const auto bucket = table.find(size);
  described(source, bucket);
  if (!bucket) return refused(source, bucket.error());

  const Wide n = wide(size);
  Wide low = 0;  // The buckets on both sides of n; 0 for none.
  Wide high = 0;
  const auto consider = [&](Wide candidate, Wide after, Wide through) {
    if (candidate <= after || candidate > through) return;
    if (candidate <= n) low = std::max(low, candidate);
    if (candidate >= n && (high == 0 || candidate < high)) high = candidate;
  };
  consider(wide(single), 0, wide(single));
  for (int bit = 0; bit < 63; ++bit) {
    consider(Wide{1} << bit, wide(single), wide(power));
  }
  for (const Wide multiple : {n / wide(unit) * wide(unit), padded(n, wide(unit)), wide(last)}) {
    consider(multiple, wide(power), wide(last));
  }
  const Wide nearest = low != 0 && (high == 0 || n - low <= high - n) ? low : high;
  const Wide expected[] = {high, low, nearest};
  PROMISE(bucket->size == expected[static_cast<int>(rounding)] && bucket->key == bucket->size &&
          bucket->found == (bucket->size != 0));
  PROMISE(*table.padded_size(size) == (n == 0 ? 0 : std::max(n, high)));
  return Outcome::whole;
}

inline Outcome occupancy(Source& source) {
  dp::Limits device = source.one_in(2) ? dp::devices::h100 : source.limits();
  dp::CoreResources& core = device.core;
  for (uint32_t* field :
       {&core.max_threads, &core.max_groups, &core.registers, &core.register_banks,
        &core.register_granule, &core.max_thread_registers, &core.shared_bytes,
        &core.shared_granule_bytes, &core.reserved_shared_bytes, &core.barriers}) {
    if (source.wild()) *field = static_cast<uint32_t>(source.raw() & UINT32_MAX);
  }
  const dp::OccupancyRequest kernel{source.magnitude(10), source.size(0, 255), source.magnitude(18),
                                    source.size(0, 16)};
  const auto found =
      source.one_in(2) ? dp::occupancy(device, kernel) : dp::best_occupancy(device, kernel);
  described(source, found);
  if (!found) return refused(source, found.error());
  const Wide subgroups = ceiling(found->group_size, device.subgroup_size);
  const Wide registers =
      padded(wide(kernel.registers) * device.subgroup_size, core.register_granule);
  const Wide shared =
      padded(wide(kernel.shared_bytes) + core.reserved_shared_bytes, core.shared_granule_bytes);
  const Wide groups[] = {
      core.max_threads / device.subgroup_size / subgroups,
      registers == 0
          ? INT64_MAX
          : core.registers / core.register_banks / registers * core.register_banks / subgroups,
      shared == 0 ? INT64_MAX : core.shared_bytes / shared, core.max_groups,
      core.barriers == 0 || kernel.barriers == 0 ? INT64_MAX
                                                 : core.barriers / wide(kernel.barriers)};
  PROMISE(found->resident_groups >= 1 &&
          found->resident_groups == *std::min_element(groups, groups + 5));
  PROMISE(groups[static_cast<int>(found->limited_by)] == found->resident_groups);
  PROMISE(found->group_size <= std::min<Wide>(wide(kernel.threads), device.max_group_threads));
  return Outcome::whole;
}

}  // namespace promise
