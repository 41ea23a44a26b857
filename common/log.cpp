#include "common/log.hpp"

#include <syslog.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include <algorithm>
#include <string>
#include <vector>

namespace cordon::log {
namespace {

void write(int priority, std::string_view message, About about) {
    std::vector<std::string> fields{"PRIORITY=" + std::to_string(priority),
                                    std::string{"MESSAGE="}.append(message)};
    if (!about.tenant.empty()) fields.push_back(std::string{"CORDON_TENANT="}.append(about.tenant));
    if (!about.job.empty()) fields.push_back(std::string{"CORDON_JOB="}.append(about.job));

    std::vector<iovec> parts;
    for (std::string& field : fields) {
        // So that no text can pose as another line, or steer the admin's terminal.
        std::replace_if(
            field.begin(), field.end(), [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
        parts.push_back({field.data(), field.size()});
    }
    sd_journal_sendv(parts.data(), static_cast<int>(parts.size()));
}

}  // namespace

void warning(std::string_view message, About about) {
    write(LOG_WARNING, message, about);
}
void error(std::string_view message, About about) {
    write(LOG_ERR, message, about);
}
void alarm(std::string_view message, About about) {
    write(LOG_ALERT, message, about);
}

}  // namespace cordon::log
