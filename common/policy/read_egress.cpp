#include "common/policy/section.hpp"

namespace cordon {
namespace {

void read_operation(Section& table, Operation& operation) {
    table.choice("method", operation.method, {"GET", "POST", "PUT", "PATCH", "DELETE"});
    table.text("url", operation.url);
    if (operation.url.text.empty()) table.fail("url", "an operation needs one");
    table.text("header", operation.header);
    table.text("secret", operation.secret);
}

}  // namespace

void read_egress(Section& file, TenantPolicy& tenant) {
    file.table("egress", [&egress = tenant.egress](Section& table) {
        table.list("allow", egress.allow);
        table.list("allow_private", egress.allow_private);
        table.size("max_request", egress.max_request, {1});
        table.size("max_response", egress.max_response, {1});
        table.count("max_connections", egress.max_connections, {1, 1 << 20});
        table.duration("timeout", egress.timeout);
    });
    file.table("operations", [&](Section& operations) {
        for (const std::string& name : operations.keys()) {
            if (!is_plain_name(name)) operations.fail(name, "use letters, digits, '-' and '_'");
            operations.table(
                name, [&](Section& table) { read_operation(table, tenant.operations[name]); });
        }
    });
}

}  // namespace cordon
