// A page of SVG that is filled from the top down, and grows to hold what is drawn on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// A rectangle in pixels, with y counted downwards.
struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

/// An entry of a legend: the style of some boxes, and what it means.
struct Swatch {
  const char* style;
  std::string meaning;
};

/// The page has its own background, in a light and a dark scheme, so it is legible on any page that
/// embeds it. A `style` is a list of the classes in svg.cpp. All text is escaped.
class Svg {
 public:
  static constexpr double margin = 20;
  static constexpr double line_height = 15;

  /// The top of the part of the page that is still free.
  double top = margin;

  /// Starts a page with its title.
  explicit Svg(const std::string& title);

  /// The most pixels that `text` takes in a label, in any common font.
  static double width_of(const std::string& text);

  /// Each of these three calls writes at `top`, and moves it down. A note wraps at its spaces.
  void heading(const std::string& text);
  void note(const std::string& text);
  void legend(const std::vector<Swatch>& swatches);

  /// Draws a box. A browser shows the `tooltip` when the pointer is over it.
  void box(const Box& box, const std::string& style, const std::string& tooltip = "");

  /// Draws many boxes as one shape, which takes far fewer bytes than a `box` for each.
  void boxes(const std::vector<Box>& boxes, const std::string& style);

  /// Writes one line whose middle is at height `y`. It is centred on `x`, unless its style has
  /// `start` or `end`.
  void label(double x, double y, const std::string& text, const std::string& style = "");

  /// The whole file.
  [[nodiscard]] std::string finish() const;

 private:
  std::string title_;
  std::string body_;
  double right_ = 0;
};

/// A count with its noun, as in "1 tile" and "2 tiles".
std::string counted(std::uint64_t count, const char* one, const char* several);

/// Bytes in the largest binary unit that they reach, to four digits, as in "1.5 MiB".
std::string bytes_text(std::uint64_t bytes);
