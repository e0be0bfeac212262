// Prints the plans for the Triton kernels. An empty line ends those that belong in the record.
#include <iostream>

#include "cases.hpp"

int main() { std::cout << engines::triton_plans(true) << '\n' << engines::triton_plans(false); }
