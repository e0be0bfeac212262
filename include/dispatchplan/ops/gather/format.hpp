// The block formats are in layout/formats.hpp. This path stays for programs that include it.
#pragma once

#include "../../layout/formats.hpp"
