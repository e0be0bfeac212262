// Draws any number of cells on up to three axes in a small space, by leaving out the middle.
#pragma once

#include <dispatchplan/core/xyz.hpp>
#include <functional>

#include "svg.hpp"

using Point = dispatchplan::Xyz<std::uint64_t>;

/// One tile, group or launch.
struct Cell {
  std::vector<std::string> lines;  ///< Its label, of one or two lines.
  const char* style = "c0";
  /// The share of the cell that is not padding, on each axis.
  dispatchplan::Xyz<double> filled = {};
};

/// Draws x across, y down, and a layer for each z. A long axis keeps its ends, and the cells at
/// `mark`, where something changes.
void draw_lattice(Svg& svg, const Point& counts, const Point& mark,
                  const std::function<Cell(const Point&)>& cell_at);
