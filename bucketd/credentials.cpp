#include "bucketd/credentials.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <system_error>

#include "common/error.hpp"
#include "common/io.hpp"

namespace cordon::bucket {
namespace {

std::string without_ends(std::string text, const char* characters) {
    text.erase(text.find_last_not_of(characters) + 1);
    return text.erase(0, text.find_first_not_of(characters));
}

void take_setting(const std::string& line, Credentials& profile) {
    static const std::map<std::string, std::string Credentials::*> fields{
        {"aws_access_key_id", &Credentials::key_id},
        {"aws_secret_access_key", &Credentials::secret},
        {"aws_session_token", &Credentials::session_token}};
    const std::size_t equals = line.find('=');
    std::string name = without_ends(line.substr(0, equals), " \t");
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    const auto field = fields.find(name);
    if (equals == std::string::npos || field == fields.end()) return;
    const std::string value = without_ends(line.substr(equals + 1), " \t\"'");
    if (!std::all_of(value.begin(), value.end(), [](char c) { return c > ' ' && c <= '~'; })) {
        throw std::runtime_error{name + " must be one word of ASCII, with no comment after it"};
    }
    profile.*field->second = value;
}

}  // namespace

Credentials parse_credentials(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::map<std::string, Credentials> profiles;
    std::string profile = "default";
    std::istringstream lines{std::string{text}};
    for (std::string line; std::getline(lines, line);) {
        line = without_ends(line, " \t\r");
        if (line.starts_with('[')) {
            profile = without_ends(line, "[] \t");
        } else if (!line.empty() && line[0] != '#' && line[0] != ';') {
            take_setting(line, profiles[profile]);
        }
    }
    if (profiles.size() > 1 && !profiles.contains("default")) {
        throw std::runtime_error{"it has several profiles; name the one to use [default]"};
    }
    Credentials found = profiles.size() == 1 ? profiles.begin()->second : profiles["default"];
    if (found.key_id.empty() || found.secret.empty()) {
        throw std::runtime_error{
            "it needs the lines `aws_access_key_id = ...` and `aws_secret_access_key = ...`, "
            "saved as UTF-8"};
    }
    return found;
}

Credentials read_credentials(const std::string& path) try {
    const Fd file = open_path(path, O_RDONLY | O_NONBLOCK);
    struct stat status {};
    check(::fstat(file.get(), &status), "examine", path);
    if ((status.st_mode & S_IRWXO) != 0) {
        throw std::runtime_error{"it is open to every user; run `sudo chmod 640` on it"};
    }
    return parse_credentials(read_whole(file));
} catch (const std::system_error& error) {
    throw std::runtime_error{
        fmt::format("cannot read {0}: {1}; put the bucket's credentials there with "
                    "`sudo install -m 640 -g cordon-bucket FILE {0}`",
                    path, error.code().message())};
} catch (const std::exception& error) {
    throw std::runtime_error{fmt::format("cannot use {}: {}", path, error.what())};
}

}  // namespace cordon::bucket
