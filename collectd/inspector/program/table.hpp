// The first rows of a table, so that an agent learns its columns without running a job.
#pragma once

#include <string>
#include <string_view>

namespace cordon::inspector {

// The first lines as they are written. A byte that is not UTF-8 is shown as \xNN.
std::string first_lines(std::string_view text_file);

// The first rows of the first sheet of an .xlsx file: stored values, between tabs.
std::string first_rows(std::string_view workbook);

}  // namespace cordon::inspector
