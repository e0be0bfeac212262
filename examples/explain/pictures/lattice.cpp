#include "lattice.hpp"

#include <algorithm>
#include <set>

namespace {

using std::uint64_t;

constexpr double spacing = 4;
constexpr double gap_size = 20;  // The room for the dots that stand for omitted cells.

/// A cell's place on one axis.
struct Slot {
  uint64_t index;
  bool follows_gap;
};

/// Keeps all of up to `room` cells, and otherwise `ends` of them at each end and those in `kept`.
std::vector<Slot> slots_of(uint64_t count, uint64_t room, uint64_t ends, std::set<uint64_t> kept) {
  for (uint64_t i = 0; i < (count <= room ? count : ends); ++i) {
    kept.insert({i, count - 1 - i});
  }
  std::vector<Slot> slots;
  for (const uint64_t index : kept) {
    if (index < count) slots.push_back({index, index != 0 && kept.count(index - 1) == 0});
  }
  return slots;
}

/// Draws a cell over its padding. Both stay visible, however small a share either has. Padding on z
/// shows as a frame.
void draw_cell(Svg& svg, const Box& box, const Cell& cell) {
  if (cell.filled == dispatchplan::Xyz<double>{}) {
    svg.box(box, cell.style);
  } else {
    svg.box(box, "pad");
    const double inset = cell.filled.z < 1 ? 4 : 0.5;
    Box work{box.x + inset, box.y + inset, box.width - 2 * inset, box.height - 2 * inset};
    const auto part = [](double length, double share) {
      return share < 1 ? std::clamp(length * share, 3.0, length - 3) : length;
    };
    work.width = part(work.width, cell.filled.x);
    work.height = part(work.height, cell.filled.y);
    svg.box(work, std::string{"part "} + cell.style);
  }
  double y =
      box.y + (box.height - static_cast<double>(cell.lines.size() - 1) * Svg::line_height) / 2;
  for (const std::string& line : cell.lines) {
    svg.label(box.x + box.width / 2, y, line);
    y += Svg::line_height;
  }
}

/// The slots of a lattice, and the one size that fits the labels of all its cells.
struct Lattice {
  Point counts;
  const std::function<Cell(const Point&)>& cell_at;
  std::vector<Slot> columns;
  std::vector<Slot> rows;
  double left = 0;
  double width = 64;
  double height = 38;

  void fit(uint64_t z) {
    for (const Slot& row : rows) {
      for (const Slot& column : columns) {
        for (const std::string& line : cell_at({column.index, row.index, z}).lines) {
          width = std::max(width, Svg::width_of(line) + 4);
        }
      }
    }
    width = std::max(width, Svg::width_of("x=" + std::to_string(counts.x - 1)) + 4);
    left = Svg::margin + (counts.y > 1 ? Svg::width_of("y=" + std::to_string(counts.y)) + 8 : 0);
  }

  /// Calls `draw(column, box)` for each cell of a row, and puts dots between those that are apart.
  template <class Draw>
  void draw_row(Svg& svg, double row_height, const Draw& draw) const {
    double x = left;
    for (const Slot& column : columns) {
      if (column.follows_gap) {
        svg.label(x + (gap_size - spacing) / 2, svg.top + row_height / 2 - 3, "...", "faint");
        x += gap_size;
      }
      draw(column.index, Box{x, svg.top, width, row_height});
      x += width + spacing;
    }
    svg.top += row_height + spacing;
  }

  void draw_layer(Svg& svg, uint64_t z) const {
    draw_row(svg, Svg::line_height, [&](uint64_t x, const Box& box) {
      svg.label(box.x + box.width / 2, box.y + 8, "x=" + std::to_string(x), "faint");
    });
    for (const Slot& row : rows) {
      if (row.follows_gap) {
        draw_row(svg, gap_size - 2 * spacing, [&](uint64_t /*x*/, const Box& box) {
          svg.label(box.x + width / 2, box.y + 3, "...", "faint");
        });
      }
      if (counts.y > 1) {
        svg.label(left - 8, svg.top + height / 2, "y=" + std::to_string(row.index), "end faint");
      }
      draw_row(svg, height, [&](uint64_t x, const Box& box) {
        draw_cell(svg, box, cell_at({x, row.index, z}));
      });
    }
  }
};

}  // namespace

void draw_lattice(Svg& svg, const Point& counts, const Point& mark,
                  const std::function<Cell(const Point&)>& cell_at) {
  const bool is_flat = counts.z == 1;
  const bool has_room = is_flat && mark.x == 0;
  Lattice lattice{counts, cell_at, slots_of(counts.x, 8, has_room ? 3 : 2, {mark.x - 1, mark.x}),
                  slots_of(counts.y, is_flat ? 6 : 3, is_flat ? 2 : 1, {mark.y})};
  const std::vector<Slot> layers = slots_of(counts.z, 3, 1, {mark.z});
  for (const Slot& layer : layers) {
    lattice.fit(layer.index);
  }
  for (const Slot& layer : layers) {
    svg.top += 6;
    if (!is_flat) {
      svg.note("Layer z=" + std::to_string(layer.index) +
               (layer.follows_gap ? ", after some that are left out" : ""));
    }
    lattice.draw_layer(svg, layer.index);
  }
}
