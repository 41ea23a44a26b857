#include <algorithm>

#include "common/policy/section.hpp"

namespace cordon {
namespace {

// An image's name may have dots, though not as its start.
bool is_image_name(std::string name) {
    if (name.starts_with('.')) return false;
    std::replace(name.begin(), name.end(), '.', '_');
    return is_plain_name(name);
}

void read_artifacts(Section& table, ArtifactPolicy& artifacts) {
    table.choice("active_content", artifacts.active_content, {"download", "reject"});
    table.list("allow_types", artifacts.allow_types);
    table.count("max_expansion", artifacts.max_expansion, {1, 1 << 20});
    table.list("scan_rules", artifacts.scan_rules);
}

void read_retention(Section& table, Retention& retention) {
    table.duration("files", retention.files);
    table.duration("jobs", retention.jobs);
    table.duration("quarantine", retention.quarantine);
    table.duration("audit", retention.audit);
    table.duration("sessions", retention.sessions);
}

}  // namespace

void read_tenant(Section& file, TenantPolicy& tenant) {
    file.list("users", tenant.users);
    file.list("groups", tenant.groups);
    file.choice("isolation", tenant.isolation, {"namespace", "microvm"});
#ifndef __x86_64__
    if (tenant.isolation == "microvm") {
        file.fail("isolation", "must be \"namespace\" on this host: microVMs need x86-64");
    }
#endif
    file.text("image", tenant.image);
    if (!is_image_name(tenant.image)) {
        file.fail("image", "must be a name, or a digest as `cordon image ls --json` shows it");
    }
    file.flag("require_workspace", tenant.require_workspace);
    read_limits(file, tenant);
    file.table("microvm", [&](Section& table) {
        table.choice("accelerator", tenant.accelerator, {"kvm", "tcg"});
    });
    file.table("artifacts", [&](Section& table) { read_artifacts(table, tenant.artifacts); });
    file.table("retention", [&](Section& table) { read_retention(table, tenant.retention); });
    read_egress(file, tenant);
    read_access(file, tenant.access);
    file.table("links", [&](Section& table) {
        table.duration_up_to("lifetime", tenant.links.lifetime, "1h");
    });
}

}  // namespace cordon
