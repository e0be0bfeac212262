#include "svg.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace {

constexpr double note_width = 760;

constexpr const char* styles = R"(
text{font:12px system-ui,sans-serif;fill:#1f2328;text-anchor:middle;pointer-events:none}
.start{text-anchor:start}.end{text-anchor:end}
.title{font-size:17px;font-weight:600}.heading{font-size:14px;font-weight:600}.faint{fill:#59636e}
.page{fill:#fff;stroke:#d1d9e0}.free{fill:#f3f5f7;stroke:#aab3bd}.rule{fill:#aab3bd}
.pad{fill:#ffe2a8;stroke:#b57a00;stroke-dasharray:3 2}
.idle{fill:#ffdcd7;stroke:#c9372c;stroke-dasharray:3 2}.merged{fill:#c3cad2}
.c0{fill:#c4dfff;stroke:#3b7dd8}.c1{fill:#bfebcb;stroke:#2f9150}.c2{fill:#e2d3fb;stroke:#8659cf}
.c3{fill:#ffd8b5;stroke:#cc6d1b}.c4{fill:#b9eaea;stroke:#208f92}.c5{fill:#fcd0e4;stroke:#c84f88}
.part{stroke:none}
@media (prefers-color-scheme:dark){
text{fill:#f0f6fc}.faint{fill:#a5aeb8}.page{fill:#0d1117;stroke:#3d444d}
.free{fill:#181e26;stroke:#59636e}.rule{fill:#59636e}.merged{fill:#454e59}
.pad{fill:#5e4408;stroke:#e3b341}.idle{fill:#5d1d1b;stroke:#ff7b72}
.c0{fill:#17406f}.c1{fill:#17502c}.c2{fill:#432c73}
.c3{fill:#683711}.c4{fill:#114e50}.c5{fill:#692446}}
)";

/// Joins its arguments as text, with each length rounded to a tenth of a pixel.
template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  const auto put = [&](const auto& part) {
    if constexpr (std::is_same_v<decltype(part), const double&>) {
      text << std::round(part * 10) / 10;
    } else {
      text << part;
    }
  };
  (put(parts), ...);
  return text.str();
}

/// Makes any bytes the content of an element. XML forbids most control characters and all invalid
/// UTF-8, so only printable ASCII gets through.
std::string escaped(const std::string& text) {
  std::string content;
  for (const char c : text) {
    if (c == '<' || c == '>' || c == '&') {
      content += join("&#", int{c}, ';');
    } else {
      content += c < ' ' || c > '~' ? '?' : c;
    }
  }
  return content;
}

}  // namespace

Svg::Svg(const std::string& title) : title_{title} {
  label(margin, top + 8, title, "start title");
  right_ = margin + width_of(title) * 1.5;
  top += 24;
}

double Svg::width_of(const std::string& text) { return static_cast<double>(text.size()) * 7.7; }

void Svg::heading(const std::string& text) {
  label(margin, top + 22, text, "start heading");
  right_ = std::max(right_, margin + width_of(text) * 1.2);
  top += 34;
}

void Svg::note(const std::string& text) {
  std::vector<std::string> lines{""};
  std::istringstream words{text};
  for (std::string word; words >> word;) {
    if (width_of(lines.back() + word) > note_width) lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + word;
  }
  for (const std::string& line : lines) {
    label(margin, top + 8, line, "start faint");
    top += line_height + 2;
  }
}

void Svg::legend(const std::vector<Swatch>& swatches) {
  double x = margin;
  for (const Swatch& swatch : swatches) {
    box({x, top + 10, 12, 12}, join("swatch ", swatch.style));
    label(x + 18, top + 16, swatch.meaning, "start faint");
    x += width_of(swatch.meaning) + 32;
  }
  top += 24;
}

void Svg::box(const Box& box, const std::string& style, const std::string& tooltip) {
  body_ += join("<rect class='", style, "' x='", box.x, "' y='", box.y, "' width='", box.width,
                "' height='", box.height, '\'');
  body_ += tooltip.empty() ? "/>\n" : join("><title>", escaped(tooltip), "</title></rect>\n");
  right_ = std::max(right_, box.x + box.width);
}

void Svg::boxes(const std::vector<Box>& boxes, const std::string& style) {
  if (boxes.empty()) return;
  body_ += join("<path class='", style, "' d='");
  for (const Box& box : boxes) {
    body_ += join('M', box.x, ' ', box.y, 'h', box.width, 'v', box.height, 'h', -box.width, 'z');
  }
  body_ += "'/>\n";
}

void Svg::label(double x, double y, const std::string& text, const std::string& style) {
  body_ += join("<text", style.empty() ? "" : join(" class='", style, '\''), " x='", x, "' y='",
                y + 4, "'>", escaped(text), "</text>\n");
  if (style.find("end") != std::string::npos) return;
  const bool is_centred = style.find("start") == std::string::npos;
  right_ = std::max(right_, x + width_of(text) * (is_centred ? 0.5 : 0.9));
}

std::string Svg::finish() const {
  const double width = std::ceil(right_ + margin);
  const double height = std::ceil(top + margin - 6);
  return join("<svg xmlns='http://www.w3.org/2000/svg' role='img' width='", width, "' height='",
              height, "' viewBox='0 0 ", width, ' ', height, "'>\n<title>", escaped(title_),
              "</title>\n<style>", styles, "</style>\n<rect class='page' x='0.5' y='0.5' width='",
              width - 1, "' height='", height - 1, "' rx='6'/>\n", body_, "</svg>\n");
}

std::string counted(std::uint64_t count, const char* one, const char* several) {
  return join(count, ' ', count == 1 ? one : several);
}

std::string bytes_text(std::uint64_t bytes) {
  const char* const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  int unit = 0;
  while (unit < 6 && bytes >> (10 * (unit + 1)) != 0) {
    ++unit;
  }
  std::ostringstream text;
  text << std::setprecision(4) << std::ldexp(static_cast<double>(bytes), -10 * unit);
  return join(text.str(), ' ', units[unit]);
}
