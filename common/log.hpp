// The journal. Never give it code, file content, file names, job output or a secret.
#pragma once

#include <string_view>

namespace cordon::log {

// Becomes the journal fields CORDON_TENANT and CORDON_JOB.
struct About {
    std::string_view tenant;
    std::string_view job;
};

void warning(std::string_view message, About about = {});
void error(std::string_view message, About about = {});
// An admin must act.
void alarm(std::string_view message, About about = {});

}  // namespace cordon::log
