// What a command is made of: its syntax, the arguments that were given, and how it ends.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::cli {

using Words = std::vector<std::string>;

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;

class UsageError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Option {
    const char* name;   // "output", or "output,o" for a short form too
    const char* value;  // what help calls its value; null for a switch
    const char* help;
    bool repeats = false;
};

inline constexpr Option json_option{"json", nullptr, "print JSON, for programs"};
inline constexpr Option workspace_option{"workspace", "KEY", "use this workspace of your tenant"};

inline constexpr std::size_t any_number = -1;

struct Syntax {
    std::string_view usage;  // after "cordon ": "get ID [-o FILE]"
    std::string_view description;
    std::vector<Option> options;
    std::size_t min_operands = 0;
    std::size_t max_operands = 0;
    std::vector<std::string_view> examples;  // whole command lines
};

// Options are looked up by their long name.
struct Arguments {
    Words operands;
    std::map<std::string, Words, std::less<>> options;

    [[nodiscard]] bool has(std::string_view option) const { return options.contains(option); }
    [[nodiscard]] std::optional<std::string> value(std::string_view option) const;
    [[nodiscard]] Words values(std::string_view option) const;
    // Of an option that narrows what a command acts on; empty if it is not given. An empty value,
    // as from an unset variable, would select more than was meant, and is a UsageError.
    [[nodiscard]] std::string selector(std::string_view option) const;
};

// Throws UsageError. For --help, prints it and exits.
Arguments parse_arguments(const Words& words, const Syntax& syntax);

// `run` takes the words after the command's name and returns the exit status. What it throws is
// printed, and ends the program with exit_usage or exit_failure.
struct Command {
    std::string_view name;
    std::string_view summary;
    int (*run)(const Words&);
};

// Runs the command that the first word names. `parent` is "cordon", or "cordon policy".
int dispatch(std::string_view parent, const std::vector<Command>& commands, const Words& words,
             std::string_view help_footer = {});

// Prints "cordon: MESSAGE" on stderr, safe for a terminal.
void complain(std::string_view message);

}  // namespace cordon::cli
