// Each command has a row in main.cpp.
#pragma once

#include "cli/command.hpp"

namespace cordon::cli {

int mcp_command(const Words& words);
int run_command(const Words& words);
int put_command(const Words& words);
int get_command(const Words& words);
int ls_command(const Words& words);
int rm_command(const Words& words);
int jobs_command(const Words& words);
int sessions_command(const Words& words);
int doctor_command(const Words& words);
int policy_command(const Words& words);
int metrics_command(const Words& words);
int image_command(const Words& words);
int quarantine_command(const Words& words);
int key_command(const Words& words);
int workspaces_command(const Words& words);
int audit_command(const Words& words);
int store_command(const Words& words);
int backup_command(const Words& words);
int restore_command(const Words& words);
int batch_command(const Words& words);
int drain_command(const Words& words);
int resume_command(const Words& words);

}  // namespace cordon::cli
