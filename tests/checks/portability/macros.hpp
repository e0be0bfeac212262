// Names that are macros in some including files, each in its real form: with or without arguments.
// Any expansion is a syntax error.
#pragma once

// These come first, since libstdc++ would undefine min and max.
#include <cstdint>
#include <cstring>
#include <string>

// Windows
#define min(...) @
#define max(...) @
#define ERROR @
#define small @
#define near @
#define far @
#define IN @
#define OUT @

// X11
#define Status @
#define None @
#define Success @
#define Bool @
#define True @
#define False @
#define Always @
#define index(...) @

// Qt
#define slots @
#define signals @
#define emit @
#define foreach(...) @
#define forever @

// glibc
#define major(...) @
#define minor(...) @
#define roundup(...) @
#define howmany(...) @
#define MIN(...) @
#define MAX(...) @

// Apple
#define check(...) @
#define verify(...) @
#define require(...) @
