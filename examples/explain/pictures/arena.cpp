// The picture of `arena`: each device buffer as a chart of offset against time.
#include <algorithm>
#include <array>
#include <cmath>

#include "pictures.hpp"
#include "svg.hpp"

namespace {

namespace dp = dispatchplan;
using std::to_string;
using std::uint64_t;

// The most arenas, the most buffers that get a box of their own, and the most names in a note.
constexpr uint64_t most_arenas = 6;
constexpr size_t most_boxes = 120;
constexpr size_t most_names = 8;

constexpr double chart_left = Svg::margin + 72;
constexpr double chart_width = 640;

double ratio(uint64_t part, uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// The launches that the charts span.
struct Timeline {
  uint64_t first = dp::size_max;
  uint64_t end = 0;

  [[nodiscard]] double x_of(uint64_t launch) const {
    return chart_left + chart_width * ratio(launch - first, end - first);
  }
};

/// A buffer, and where it lies in its chart.
struct Placed {
  const dp::ArenaBuffer* buffer;
  uint64_t offset_bytes;
  Box box;
};

void draw_offsets(Svg& svg, const Box& chart, uint64_t bytes) {
  const auto y_of = [&](uint64_t offset) {
    return chart.y + chart.height * (1 - ratio(offset, bytes));
  };
  const auto tick = [&](uint64_t offset) {
    svg.box({chart.x - 4, y_of(offset) - 0.5, 4, 1}, "rule");
    svg.label(chart.x - 8, y_of(offset), bytes_text(offset), "end faint");
  };
  uint64_t step = 1;
  while (step < bytes && chart.height * ratio(step, bytes) < 28) {
    step *= 2;
  }
  for (uint64_t offset = 0; y_of(offset) > chart.y + Svg::line_height; offset += step) {
    tick(offset);
  }
  tick(bytes);
}

/// Numbers the launches under a chart, at steps of 1, 2 or 5 times a power of ten.
void draw_launches(Svg& svg, const Timeline& time) {
  const double room = Svg::width_of(to_string(time.end)) + 20;
  uint64_t step = 1;
  for (int i = 0; chart_width * ratio(step, time.end - time.first) < room; ++i) {
    step = i % 3 == 1 ? step / 2 * 5 : step * 2;
  }
  svg.label(chart_left - 24, svg.top + 16, "launch", "end faint");
  for (uint64_t at = (time.first + step - 1) / step * step; at < time.end; at += step) {
    const double x = (time.x_of(at) + time.x_of(at + 1)) / 2;
    svg.box({x - 0.5, svg.top, 1, 5}, "rule");
    svg.label(x, svg.top + 16, to_string(at), "faint");
  }
  svg.top += 26;
}

/// Shades each cell of a coarse raster that any of the boxes touches.
void draw_merged(Svg& svg, const Box& chart, const std::vector<Box>& boxes) {
  constexpr int columns = 64;
  constexpr int most_rows = 32;
  const int rows = std::min(static_cast<int>(chart.height / 8), most_rows);
  const double width = chart.width / columns;
  const double height = chart.height / rows;
  std::array<std::array<bool, columns + 1>, most_rows> touched = {};
  for (const Box& box : boxes) {
    const double top = (box.y - chart.y) / height;
    const double left = (box.x - chart.x) / width;
    for (int row = static_cast<int>(top); row < rows && row < top + box.height / height; ++row) {
      for (int at = static_cast<int>(left); at < columns && at < left + box.width / width; ++at) {
        touched[row][at] = true;
      }
    }
  }
  std::vector<Box> runs;
  for (int row = 0; row < rows; ++row) {
    for (int start = 0, at = 0; at <= columns; ++at) {
      if (touched[row][at]) continue;
      if (at > start) {
        runs.push_back(
            {chart.x + start * width, chart.y + row * height, (at - start) * width, height});
      }
      start = at + 1;
    }
  }
  svg.boxes(runs, "merged");
}

/// Writes as much of a buffer's name and size as its box holds. Returns whether the name fitted.
bool draw_name(Svg& svg, const Placed& placed) {
  const Box& box = placed.box;
  const std::string name = placed.buffer->name;
  const auto fits = [&](const std::string& text) { return Svg::width_of(text) + 4 <= box.width; };
  if (box.height < Svg::line_height - 2 || !fits(name)) return false;
  const std::string size = bytes_text(placed.buffer->bytes.value());
  const double x = box.x + box.width / 2;
  const double y = box.y + box.height / 2;
  if (box.height >= 2 * Svg::line_height + 2 && fits(size)) {
    svg.label(x, y - Svg::line_height / 2, name);
    svg.label(x, y + Svg::line_height / 2, size);
  } else {
    svg.label(x, y, fits(name + ", " + size) ? name + ", " + size : name);
  }
  return true;
}

/// Gives the largest `most` buffers a box each, and merges the rest. Returns a note that accounts
/// for the buffers without a label.
std::string draw_buffers(Svg& svg, const Box& chart, std::vector<Placed> all, size_t most) {
  // Equal areas keep the order of the request, so that every host draws the same picture.
  const auto rank = [](const Placed& placed) {
    return std::pair{-std::lround(placed.box.width * placed.box.height), placed.buffer};
  };
  std::sort(all.begin(), all.end(),
            [&](const Placed& a, const Placed& b) { return rank(a) < rank(b); });
  std::vector<Box> merged;
  for (; all.size() > most; all.pop_back()) {
    merged.push_back(all.back().box);
  }
  draw_merged(svg, chart, merged);
  for (size_t i = 0; i < all.size(); ++i) {
    const dp::ArenaBuffer& buffer = *all[i].buffer;
    svg.box(all[i].box, "buffer c" + to_string(i % 6),
            buffer.name + (": " + to_string(buffer.bytes.value())) + " bytes at offset " +
                to_string(all[i].offset_bytes) + ", launches " +
                to_string(buffer.first_launch.value()) + " to " +
                to_string(buffer.last_launch.value()));
  }
  std::string notes;
  size_t unnamed = 0;
  for (const Placed& placed : all) {
    if (draw_name(svg, placed) || ++unnamed > most_names) continue;
    notes += (unnamed == 1 ? "Too small to label: " : ", ") + std::string{placed.buffer->name};
  }
  if (unnamed > most_names) notes += " and " + to_string(unnamed - most_names) + " more";
  if (unnamed != 0) notes += ". ";
  if (merged.empty()) return notes;
  return notes + "The grey cells hold " +
         counted(merged.size(), "further buffer.", "further buffers.");
}

/// The buffers of one arena. Each box has at least 2 pixels a side, and stays within the chart.
std::vector<Placed> place(const dp::ArenaRequest& request, uint64_t arena, const Box& chart,
                          const Timeline& time) {
  const uint64_t bytes = dp::arena_bytes(request, arena);
  std::vector<Placed> all;
  for (uint64_t i = 0; i < request.count.value(); ++i) {
    const dp::ArenaBuffer& buffer = request.buffers[i];
    const dp::ArenaPlace& at = request.places[i];
    if (at.arena != arena || at.size_bytes == 0) continue;
    const double left = time.x_of(buffer.first_launch.value());
    const double width = std::max(time.x_of(buffer.last_launch.value() + 1) - left, 2.0);
    const double height = std::max(chart.height * ratio(at.size_bytes, bytes), 2.0);
    const double bottom = chart.y + chart.height * (1 - ratio(at.offset_bytes, bytes));
    all.push_back({&buffer,
                   at.offset_bytes,
                   {std::min(left, chart.x + chart.width - width),
                    std::max(bottom - height, chart.y), width, height}});
  }
  return all;
}

}  // namespace

std::string draw_arenas(const dp::ArenaRequest& request, const dp::ArenaLayout& layout) {
  Timeline time;
  uint64_t empty = 0;
  for (uint64_t i = 0; i < request.count.value(); ++i) {
    if (request.places[i].size_bytes == 0) {
      ++empty;
      continue;
    }
    time.first = std::min(time.first, request.buffers[i].first_launch.value());
    time.end = std::max(time.end, request.buffers[i].last_launch.value() + 1);
  }
  Svg svg{counted(request.count.value(), "buffer", "buffers") + " in " +
          counted(layout.arenas, "arena", "arenas")};
  svg.note("The layout takes " + bytes_text(layout.total_bytes) + ", and at most " +
           bytes_text(layout.peak_live_bytes) + " is live at once. " +
           (empty == 0 ? "" : counted(empty, "buffer is empty.", "buffers are empty.")));

  const uint64_t drawn = std::min(layout.arenas, most_arenas);
  uint64_t drawn_bytes = 0;
  for (uint64_t arena = 0; arena < drawn; ++arena) {
    drawn_bytes += dp::arena_bytes(request, arena);
  }
  for (uint64_t arena = 0; arena < drawn; ++arena) {
    const uint64_t bytes = dp::arena_bytes(request, arena);
    svg.heading("Arena " + to_string(arena) + ": " + bytes_text(bytes));
    const Box chart{chart_left, svg.top + 8, chart_width,
                    std::max(std::round(320 * ratio(bytes, drawn_bytes)), 88.0)};
    svg.box(chart, "free");
    draw_offsets(svg, chart, bytes);
    const std::string notes =
        draw_buffers(svg, chart, place(request, arena, chart, time), most_boxes / drawn);
    svg.top = chart.y + chart.height;
    draw_launches(svg, time);
    if (!notes.empty()) svg.note(notes);
  }
  if (drawn < layout.arenas) {
    svg.heading("Not drawn: " + counted(layout.arenas - drawn, "further arena", "further arenas") +
                " with " + bytes_text(layout.total_bytes - drawn_bytes));
  }
  return svg.finish();
}
