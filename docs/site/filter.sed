# Prepares a header for Doxygen, and keeps its line numbers.
/namespace DISPATCHPLAN_ABI/ s/.*//
1,/^#pragma once/ s|^//|///|
1 s|^///|/// @file \\ilinebr|
