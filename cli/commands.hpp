// Each command has a file of its name, and a row in main.cpp.
#pragma once

#include "cli/command.hpp"

namespace cordon::cli {

int image_command(const Words& words);

}  // namespace cordon::cli
