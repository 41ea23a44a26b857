#include "common/policy/section.hpp"

namespace cordon {
namespace {

void read_param(Section& table, OperationParam& param) {
    table.text("description", param.description);
    table.choice("in", param.in, {"auto", "path", "query", "body"});
    table.flag("required", param.required);
    table.size("max_length", param.max_length, {1, mib});
    table.text("pattern", param.pattern);
    table.list("choices", param.choices);
}

// A list of names replaces what was inherited; a table overrides it key by key.
void read_params(Section& table, std::map<std::string, OperationParam>& params) {
    if (table.has_list("params")) {
        std::vector<Setting> names;
        table.list("params", names);
        params.clear();
        for (const Setting& name : names) params[name.text] = {};
        return;
    }
    table.table("params", [&](Section& all) {
        for (const std::string& name : all.keys()) {
            all.table(name, [&](Section& one) { read_param(one, params[name]); });
        }
    });
}

void read_operation(Section& table, Operation& operation) {
    table.text("description", operation.description);
    table.choice("method", operation.method, {"GET", "POST", "PUT", "PATCH", "DELETE"});
    table.text("url", operation.url);
    if (operation.url.text.empty()) table.fail("url", "an operation needs one");
    table.text("header", operation.header);
    table.text("secret", operation.secret);
    table.text("ca_file", operation.ca_file);
    read_params(table, operation.params);
    table.count("max_calls", operation.max_calls, {1, 1 << 20});
    table.size("max_request", operation.max_request, {1});
    table.size("max_response", operation.max_response, {1});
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
