// Reads numbers from the manual's tables, so that a test holds the code to what a user is told.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

/// The numbers in a text such as "65535, 2^31 - 1", "128, 256 MiB" or "10,000".
inline std::vector<std::int64_t> numbers_in(const std::string& text) {
  std::vector<std::int64_t> found;
  std::size_t scaled = 0;  // A unit applies to all numbers since the unit before it.
  std::istringstream words{text};
  for (std::string word; words >> word;) {
    if (word[0] == '(') word.erase(0, 1);
    word.erase(std::remove(word.begin(), word.end(), ','), word.end());
    if (word.rfind("2^", 0) == 0) {
      found.push_back(std::int64_t{1} << std::stoi(word.substr(2)));
    } else if (word == "-" && words >> word) {
      found.back() -= std::stoll(word);
    } else if (word.find("iB") == 1) {
      for (; scaled < found.size(); ++scaled) {
        found[scaled] *= std::int64_t{1} << 10 * std::string{" KMG"}.find(word[0]);
      }
    } else if (word.find_first_of("0123456789") == 0) {
      found.push_back(std::stoll(word));
    }
  }
  return found;
}

/// The numbers in one column of the row whose column 0 starts with `label`, on a page that is named
/// from the project's root. A cell that says "the same" stands for the one above it.
inline std::vector<std::int64_t> documented(const std::string& page, const std::string& label,
                                            int column = 1) {
  std::ifstream file{TESTS_DIR "/../" + page};
  std::string above;
  for (std::string row; std::getline(file, row);) {
    std::istringstream cells{row};
    std::string cell;
    for (int i = -1; i <= column; ++i) {
      std::getline(cells, cell, '|');
    }
    if (cell != " the same ") above = cell;
    if (row.rfind("| " + label, 0) == 0) return numbers_in(above);
  }
  throw std::out_of_range(page + " has no row for " + label);
}
