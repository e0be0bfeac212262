# Prepares a header for Doxygen, and keeps its line numbers.
s/^DISPATCHPLAN_BEGIN_NAMESPACE$/namespace dispatchplan {/
s/^DISPATCHPLAN_END_NAMESPACE$/}/
1,/^#pragma once/ s|^//|///|
1 s|^///|/// @file \\ilinebr|
