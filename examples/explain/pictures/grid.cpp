// The picture of `grid`: how the job is cut into launches, a launch into tiles, and which group
// computes which tile.
#include <algorithm>

#include "lattice.hpp"
#include "pictures.hpp"

namespace {

namespace dp = dispatchplan;
using std::to_string;
using std::uint64_t;

template <class Value>
Point on_each_axis(const Value& value) {
  return {value(0), value(1), value(2)};
}

uint64_t volume(const Point& size) { return size.x * size.y * size.z; }

/// The axes that are worth naming: x, and all up to the last whose size is not 1.
int rank_of(const Point& size) {
  if (size.z != 1) return 3;
  return size.y != 1 ? 2 : 1;
}

std::string listed(const Point& point, int rank, const char* separator) {
  std::string text = to_string(point.x);
  for (int axis = 1; axis < rank; ++axis) {
    text += separator + to_string(point[axis]);
  }
  return text;
}

/// A size with its noun, as in "1 tile" and "7 x 5 tiles", on at least `rank` axes.
std::string sized(const Point& size, const std::string& noun, int rank = 1) {
  return listed(size, std::max(rank, rank_of(size)), " x ") + ' ' + noun +
         (size == Point{} ? "" : "s");
}

double share(uint64_t part, uint64_t whole) {
  // A double cannot tell a huge part from its whole, but any padding must show.
  return part == whole ? 1
                       : std::min(static_cast<double>(part) / static_cast<double>(whole), 0.999);
}

void draw_launches(Svg& svg, const Point& job, uint64_t count, const LaunchAt& launch_at,
                   uint64_t shown) {
  const Point full = launch_at(0).launch.extent;
  const Point counts = on_each_axis([&](int axis) { return (job[axis] - 1) / full[axis] + 1; });
  // Planners number their launches in different orders, so the plan is asked for its own.
  Point strides = {0, 0, 0};
  for (uint64_t stride = 1; stride < count;) {
    const Point base = launch_at(stride).launch.base;
    const int axis = base.x != 0 ? 0 : (base.y != 0 ? 1 : 2);
    strides[axis] = stride;
    stride *= counts[axis];
  }
  const int rank = rank_of(job);
  const Point base = launch_at(shown).launch.base;
  svg.heading("Launches");
  svg.note("Each piece is one launch, and the labels count pieces. Launch " + to_string(shown) +
           " starts at item " + listed(base, rank, ",") + '.');
  const Point mark = on_each_axis([&](int axis) { return base[axis] / full[axis]; });
  draw_lattice(svg, counts, mark, [&](const Point& at) {
    const uint64_t i = at.x * strides.x + at.y * strides.y + at.z * strides.z;
    return Cell{{"launch " + to_string(i), sized(launch_at(i).launch.extent, "item")},
                i == shown ? "c0" : "free"};
  });
}

/// Draws each tensor as a bar, to scale, with the range that the launch binds. The `last` launch
/// binds each tensor's end.
void draw_tensors(Svg& svg, const dp::KernelLaunch& shown, const dp::KernelLaunch& last,
                  const std::string& of_launch) {
  svg.heading("Bound ranges" + of_launch);
  constexpr double width = 560;
  for (std::uint32_t i = 0; i < shown.tensors.size(); ++i) {
    const dp::Binding& range = shown.tensors[i].binding;
    const uint64_t end = last.tensors[i].binding.offset_bytes + last.tensors[i].binding.size_bytes;
    svg.note(shown.tensors[i].name + (": " + bytes_text(range.size_bytes)) + " of " +
             bytes_text(end) + ", from offset " + bytes_text(range.offset_bytes));
    if (end == 0) continue;
    const double length = std::max(width * share(range.size_bytes, end), 3.0);
    const double start = std::min(width * share(range.offset_bytes, end), width - length);
    svg.box({Svg::margin, svg.top + 1, width, 12}, "free");
    svg.box({Svg::margin + start, svg.top + 1, length, 12}, "range c0");
    svg.top += 20;
  }
}

void draw_tiles(Svg& svg, const dp::Launch& launch, const std::string& of_launch) {
  const Point groups = dp::as_index<uint64_t>(launch.groups);
  // On an axis that loops, the mark is the first tile of the groups' second trip.
  const Point mark = on_each_axis([&](int axis) {
    return launch.oversize != dp::Fold && groups[axis] < launch.tiles[axis] ? groups[axis] : 0;
  });
  const bool loops = mark != Point{0, 0, 0};
  const bool has_tail = launch.tail() != launch.tile;
  const int rank = std::max(rank_of(launch.extent), rank_of(launch.tile));
  svg.heading("Tiles" + of_launch);
  svg.note("The launch has " + sized(launch.tiles, "tile") + " of " + sized(launch.tile, "item") +
           (has_tail ? ". The last tile has a tail of " +
                           sized(launch.tail(), "item", rank_of(launch.tile)) + '.'
                     : ". Every tile is full."));
  draw_lattice(svg, launch.tiles, mark, [&](const Point& tile) {
    const Point items = on_each_axis([&](int axis) {
      return dp::tile_items(tile[axis], launch.tile[axis], launch.extent[axis]).count;
    });
    Cell cell{{rank == 1 ? sized(items, "item") : listed(items, rank, " x ")}};
    for (int axis = 0; axis < 3; ++axis) {
      cell.filled[axis] = share(items[axis], launch.tile[axis]);
    }
    if (loops) {
      const Point group = on_each_axis([&](int axis) { return tile[axis] % groups[axis]; });
      cell.lines.push_back("group " + listed(group, rank, ","));
      if (group != tile) cell.style = "c1";
    }
    return cell;
  });
  std::vector<Swatch> swatches = {{"c0", loops ? "a group's first trip" : "valid items"}};
  if (loops) swatches.push_back({"c1", "a later trip"});
  if (has_tail) swatches.push_back({"pad", "padding, which the kernel must guard"});
  if (swatches.size() > 1) svg.legend(swatches);
}

/// Draws the groups of a launch whose group ids are not its tiles.
void draw_groups(Svg& svg, const dp::Launch& launch, const std::string& of_launch) {
  const Point groups = dp::as_index<uint64_t>(launch.groups);
  const Point& tiles = launch.tiles;
  const bool folds = launch.oversize == dp::Fold;
  // The mark is the first idle group of a fold, and otherwise the first that makes fewer trips.
  const uint64_t busy = folds ? volume(tiles) % volume(groups) : 0;
  const Point mark =
      folds ? Point{busy % groups.x, busy / groups.x % groups.y, busy / groups.x / groups.y}
            : on_each_axis([&](int axis) { return tiles[axis] % groups[axis]; });
  svg.heading("Groups" + of_launch);
  svg.note((folds ? "The tiles are folded onto " : "The tiles are shared among ") +
           sized(groups, "group") + ", of which " +
           (launch.idle_groups() == 0 ? "none is" : counted(launch.idle_groups(), "is", "are")) +
           " idle.");
  if (launch.cluster != dp::Xyz<std::uint16_t>{}) {
    svg.note("The grid is made of whole clusters of " +
             sized(dp::as_index<uint64_t>(launch.cluster), "group") + '.');
  }
  draw_lattice(svg, groups, mark, [&](const Point& id) {
    if (folds) {
      const dp::FoldedTile<uint64_t> folded = dp::fold_tile(id, groups, tiles);
      if (!folded.idle) return Cell{{"tile " + listed(folded.tile, rank_of(tiles), ",")}};
    } else {
      const Point trips = on_each_axis(
          [&](int axis) { return dp::loop_trips(id[axis], groups[axis], tiles[axis]); });
      if (trips.x != 0 && trips.y != 0 && trips.z != 0) return Cell{{sized(trips, "tile")}};
    }
    return Cell{{"idle"}, "idle"};
  });
}

}  // namespace

std::string draw_grid(uint64_t count, const LaunchAt& launch_at, uint64_t shown) {
  if (count == 0) return Svg{"The job is empty, so nothing is launched"}.finish();
  const dp::KernelLaunch last = launch_at(count - 1);
  const Point job =
      on_each_axis([&](int axis) { return last.launch.base[axis] + last.launch.extent[axis]; });
  Svg svg{sized(job, "item") + " in " + counted(count, "launch", "launches")};
  if (count > 1) draw_launches(svg, job, count, launch_at, shown);

  const dp::KernelLaunch next = launch_at(shown);
  const std::string of_launch = count > 1 ? " of launch " + to_string(shown) : "";
  if (next.tensors.size() != 0) draw_tensors(svg, next, last, of_launch);
  draw_tiles(svg, next.launch, of_launch);
  if (dp::as_index<uint64_t>(next.launch.groups) != next.launch.tiles) {
    draw_groups(svg, next.launch, of_launch);
  }
  return svg.finish();
}
