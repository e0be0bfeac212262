// The rules that a call adds to those of the planner. A kernel is taken to know only the extents,
// bases, strides and remainders that it is passed, and a job that needs another is refused.
#pragma once

#include "tensor_rules.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Runs `tests()` on the argument at a `place`. A fault gets that place, counted from 0.
template <class Tests>
void of_argument(Checks& checks, int place, const Tests& tests) noexcept {
  checks.of_entry("argument", static_cast<uint64_t>(place), tests);
}

/// The number of which an axis's extent must be a multiple, since the kernel cannot stop sooner: 1
/// if it is passed the extent, and otherwise a tile or a cluster of tiles. A tile that makes no
/// sense gives 1 too, and is left for the solver to refuse.
inline uint64_t unguarded_items(const Site& site, const SiteAxis& axis, int on) noexcept {
  if (axis.gets_extent) return 1;
  const bool finds_idle_groups = axis.gets_tiles || !is_direct(site.policy.oversize(), on);
  const Size items = site.kernel.tile[on] * (finds_idle_groups ? 1 : site.kernel.cluster[on]);
  return items.raw() > 0 ? items.unchecked() : 1;
}

inline bool gets_a_base(const SiteAxes& axes) noexcept {
  return axes[0].gets_base || axes[1].gets_base || axes[2].gets_base;
}

/// Checks that a kernel can tell which piece it has, on an axis that it allows to be cut.
inline void check_cut(Checks& checks, const Site& site, const SiteAxis& axis, int on) noexcept {
  const char* help = "take that axis out of with_split_axes";
  checks.supported("a cut of an axis that walks two dimensions of a tensor", true,
                   !axis.is_compound, help);
  checks.supported("a cut of an axis that walks no tensor, and whose base is not passed", true,
                   axis.is_walked || axis.gets_base, help);
  const bool knows_tiles = axis.gets_extent || axis.gets_tiles;
  checks.supported(
      "a cut where the kernel finds the end by itself", true,
      !axis.finds_end || (unguarded_items(site, axis, on) == 1 &&
                          (knows_tiles || is_direct(site.policy.oversize(), on))),
      "each piece has another end; pass that axis's extent, or take it out of with_split_axes");
  if (site.bare_pointer < 0) return;
  of_argument(checks, site.bare_pointer, [&] {
    checks.supported("a plain pointer in a call that may be cut", true, false,
                     "every piece would get the same one; wrap it in on(), with `whole` if that is "
                     "right");
  });
}

/// Checks that the kernel knows enough of an axis to stop at its end.
inline void check_axis(Checks& checks, const Site& site, const SiteAxis& axis, int on,
                       bool has_work) noexcept {
  checks.required(Xyz<const char*>{"extent on x", "extent on y", "extent on z"}[on],
                  is_set(axis.extent),
                  "no tensor tells it; let that axis walk one, or state it with over()");
  checks.multiple("extent", axis.extent, axis.multiple,
                  "an argument divides it by that, which would drop the rest", grid_axis(on));
  if (axis.is_used && has_axis(axes_to_cut(site.kernel), on)) check_cut(checks, site, axis, on);
  if (axis.gets_extent || axis.finds_end) return;
  if (has_work) {
    checks.multiple("extent", axis.extent, unguarded_items(site, axis, on),
                    "the kernel cannot stop at the tail of that axis; pass its extent_x, extent_y "
                    "or extent_z, and not a plain number, or say over(n).with_own_check()",
                    grid_axis(on));
  }
  if (axis.is_used && !axis.gets_tiles && !is_direct(site.policy.oversize(), on)) {
    checks.fail(ErrorCode::unsupported, "a loop or fold without the extent or the tiles", 1, 0,
                "pass that axis's extent or tiles, such as tiles_x, or use a policy that neither "
                "loops nor folds",
                grid_axis(on));
  }
}

/// Runs `tests(argument)` on a list of tensors or numbers, until one fails.
template <class Argument, class Tests>
void check_each(Checks& checks, Argument* first, const Tests& tests) noexcept {
  for (Argument* argument = first; checks.ok() && argument != nullptr; argument = argument->next) {
    of_argument(checks, argument->place, [&] { tests(*argument); });
  }
}

/// Checks all of a call that the solver does not, and fills in its `axes`.
inline void check_site(Checks& checks, const Site& site, SiteAxes& axes) noexcept {
  checks.adopt(site.policy.error());
  checks.known("mode", site.mode, Mode::halved);
  for (int on = 0; site.stated_extent != nullptr && on < 3; ++on) {
    const OptionalSize& stated = site.stated_extent->items[on];
    axes[on].finds_end = stated.given() && site.stated_extent->is_checked;
    axes[on].is_used = stated.given();
    if (stated.given()) axes[on].extent = checks.size("extent", stated.value_or(0), grid_axis(on));
  }
  if (site.misfit.place >= 0)
    of_argument(checks, site.misfit.place, [&] { refuse_integer(checks, site.misfit); });
  check_each(checks, site.tensors, [&](Operand& tensor) { read_shape(checks, tensor); });
  check_each(checks, site.numbers,
             [&](PassedNumber& number) { check_number(checks, site, axes, number); });
  check_each(checks, site.tensors, [&](const Operand& tensor) { note_walks(axes, tensor); });
  check_each(checks, site.tensors,
             [&](const Operand& tensor) { check_operand(checks, site, axes, tensor); });
  if (!axes[1].is_used) axes[1].extent = 1;
  if (!axes[2].is_used) axes[2].extent = 1;
  const bool has_work = axes[0].extent != 0 && axes[1].extent != 0 && axes[2].extent != 0;
  for (int on = 0; on < 3; ++on) {
    check_axis(checks, site, axes[on], on, has_work);
  }
  checks.supported("takes_base in a call that passes no base", true,
                   !site.kernel.takes_base || gets_a_base(axes),
                   "pass base_x or its like as an argument");
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
