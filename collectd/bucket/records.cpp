#include "collectd/bucket/records.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectd/audit/audit.hpp"
#include "collectd/bucket/record_kinds.hpp"

namespace cordon::collect::records {
namespace {

constexpr std::string_view audit_kind = "audit";
constexpr std::string_view stamp_kind = "stamp";

Cells arguments_of(const Owner& owner, const std::string& key = {}, Cells cells = {}) {
    cells["tenant"] = owner.tenant;
    cells["workspace"] = owner.workspace;
    cells["key"] = key;
    return cells;
}

std::optional<Cells> cells_now(Database& database, const Owner& owner, const Kind& kind,
                               const std::string& key) {
    Rows row = database.query(
        fmt::format("SELECT {} FROM {} AND {}", kind.columns, kind.rows, kind.has_key),
        arguments_of(owner, key));
    return row.next() ? std::optional{row.cells()} : std::nullopt;
}

std::string with_row(std::string select, std::string_view row) {
    for (auto at = select.find("ROW."); at != std::string::npos; at = select.find("ROW."))
        select.replace(at, 3, row);
    return select;
}

void apply_own(Database& database, const Record& record) {
    const Document row{record.cells.value()};
    if (record.kind == stamp_kind) {
        return database.run(
            "UPDATE blobs SET modified = :modified, problem = :problem WHERE path = :path",
            row.fields);
    }
    AuditRecord audited{.tenant = row.text("tenant"),
                        .time = row.number("time"),
                        .event = row.text("event"),
                        .workspace = row.text("workspace"),
                        .job = row.text("job"),
                        .details = row.text("details")};
    if (std::holds_alternative<std::int64_t>(row.fields.at("uid")))
        audited.uid = static_cast<std::uint32_t>(row.number("uid"));
    AuditEntry{audited}.append_to(database);
}

}  // namespace

void install_triggers(Database& database) {
    database.script(
        "CREATE TEMP TABLE touched (tenant, workspace, kind, key);"
        "CREATE TEMP TRIGGER audit_touched AFTER INSERT ON audit "
        "WHEN EXISTS (SELECT 1 FROM touched) BEGIN "
        "INSERT INTO touched VALUES (NULL, NULL, 'audit', new.serial); END;"
        "CREATE TEMP TRIGGER stamp_touched AFTER UPDATE OF modified ON blobs "
        "WHEN EXISTS (SELECT 1 FROM touched) BEGIN "
        "INSERT INTO touched VALUES (NULL, NULL, 'stamp', new.path); END");
    int number = 0;
    for (const auto& [table, select] : touches()) {
        for (const auto& [event, row] :
             {std::pair{"INSERT", "new"}, {"UPDATE", "new"}, {"DELETE", "old"}}) {
            database.script(
                fmt::format("CREATE TEMP TRIGGER touch_{} AFTER {} ON {} BEGIN INSERT INTO touched "
                            "SELECT {}; END",
                            ++number, event, table, with_row(select, row)));
        }
    }
}

void forget_touched(Database& database) {
    database.run("DELETE FROM touched");
}

// Without this row, the commits that are this host's own affair leave none either.
void begin_noting(Database& database) {
    forget_touched(database);
    database.run("INSERT INTO touched DEFAULT VALUES");
}

std::vector<std::string> touched_keys(Database& database, const Owner& owner,
                                      std::string_view kind) {
    std::vector<std::string> keys;
    Rows rows = database.query(
        "SELECT key FROM touched WHERE tenant = ? AND workspace = ? AND kind = ? "
        "GROUP BY key ORDER BY min(rowid)",
        owner.tenant, owner.workspace, kind);
    while (rows.next()) keys.push_back(rows.text(0));
    return keys;
}

std::vector<Record> touched(Database& database, const Owner& owner) {
    std::vector<Record> records;
    for (const Kind& kind : kinds()) {
        for (const std::string& key : touched_keys(database, owner, kind.name))
            records.push_back({kind.name, key, cells_now(database, owner, kind, key)});
    }
    for (const auto& [kind, select] :
         {std::pair{stamp_kind, "SELECT path, modified, problem FROM blobs WHERE path"},
          {audit_kind,
           "SELECT tenant, time, event, uid, workspace, job, details FROM audit WHERE serial"}}) {
        Rows rows =
            database.query(fmt::format("{} IN (SELECT key FROM touched WHERE kind = ?) ORDER BY {}",
                                       select, kind == audit_kind ? "serial" : "path"),
                           kind);
        while (rows.next()) records.push_back({std::string{kind}, "", rows.cells()});
    }
    return records;
}

std::vector<std::pair<Owner, Record>> displaced(Database& database, const Owner& owner) {
    std::vector<std::pair<Owner, Record>> records;
    Rows rows = database.query(
        "SELECT DISTINCT tenant, workspace, kind, key FROM touched "
        "WHERE tenant = ? AND workspace != ? AND kind IN ('job', 'set')",
        owner.tenant, owner.workspace);
    while (rows.next())
        records.push_back({{rows.text(0), rows.text(1)}, {rows.text(2), rows.text(3)}});
    return records;
}

void apply(Database& database, const Owner& owner, const std::vector<Record>& records,
           Source source) {
    for (const Record& record : records) {
        if (record.kind == audit_kind || record.kind == stamp_kind) {
            if (source == Source::this_host) apply_own(database, record);
            continue;
        }
        const auto kind = std::ranges::find(kinds(), record.kind, &Kind::name);
        if (kind == kinds().end())
            throw BucketDamage{"a newer Cordon has written to the bucket; upgrade this host"};
        if (cells_now(database, owner, *kind, record.key) == record.cells) continue;
        const Cells arguments = arguments_of(owner, record.key, record.cells.value_or(Cells{}));
        for (const std::string& sql : record.cells ? kind->store : kind->erase)
            database.run(sql, arguments);
    }
}

void for_each(Database& database, const Owner& owner, bool with_cells,
              const std::function<void(Record)>& found) {
    for (const Kind& kind : kinds()) {
        Rows rows =
            database.query(fmt::format("SELECT {} AS key, {} FROM {} ORDER BY {}", kind.key,
                                       with_cells ? kind.columns : "0", kind.rows, kind.order),
                           arguments_of(owner));
        while (rows.next()) {
            Record record{kind.name, rows.text(0)};
            if (with_cells) record.cells.emplace(rows.cells()).erase("key");
            found(std::move(record));
        }
    }
}

}  // namespace cordon::collect::records
