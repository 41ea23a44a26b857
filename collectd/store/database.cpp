#include "collectd/store/database.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "common/error.hpp"
#include "common/io.hpp"

namespace cordon::collect {
namespace {

// Enough for the write-ahead log to fill up and be written back.
constexpr off_t reserve_size = 8 << 20;
constexpr off_t reserve_slice = 512 << 10;
constexpr const char* reserve_suffix = "-reserve";
constexpr int busy_timeout_ms = 2000;
constexpr int steps_between_checks = 10'000;

std::atomic<bool> readers_must_stop = false;

// SQLite calls anything but ENOSPC from write() an I/O error: EDQUOT, and ENOSPC from fsync().
bool ran_out_of_space(int result, sqlite3* connection) {
    if (result == SQLITE_FULL || result == SQLITE_IOERR_SHMSIZE) return true;
    if (result != SQLITE_IOERR_WRITE && result != SQLITE_IOERR_FSYNC) return false;
    for (const int which : {SQLITE_FCNTL_JOURNAL_POINTER, SQLITE_FCNTL_FILE_POINTER}) {
        sqlite3_file* file = nullptr;
        int code = 0;
        sqlite3_file_control(connection, "main", which, &file);
        if (file == nullptr || file->pMethods == nullptr) continue;
        file->pMethods->xFileControl(file, SQLITE_FCNTL_LAST_ERRNO, &code);
        if (code == EDQUOT || code == ENOSPC) return true;
    }
    return false;
}

int check_sql(int result, sqlite3* connection) {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return result;
    const std::string symptom = sqlite3_errmsg(connection);
    if (ran_out_of_space(result, connection)) {
        throw std::system_error{ENOSPC, std::generic_category(), "write the database"};
    }
    const char* const path = sqlite3_db_filename(connection, "main");
    const std::string database = path != nullptr ? path : "the database";
    const int kind = result & 0xff;
    if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB) throw DamagedDatabase{database, symptom};
    if (kind == SQLITE_IOERR || kind == SQLITE_READONLY || kind == SQLITE_CANTOPEN) {
        throw DatabaseFault{database + " cannot be used (" + symptom +
                            "); check the disk, and that its files belong to cordon-collect"};
    }
    throw std::runtime_error{database + " failed: " + symptom};
}

int check_sql(int result, sqlite3_stmt* statement) {
    return check_sql(result, sqlite3_db_handle(statement));
}

int rewind_statement(sqlite3_stmt* statement) {
    sqlite3_reset(statement);
    return sqlite3_clear_bindings(statement);
}

// SQLite takes a null pointer for NULL, even with no length.
const char* start_of(std::string_view bytes) {
    return bytes.empty() ? "" : bytes.data();
}

// Not all at once: whatever has filled the disk would take that too.
bool give_up_some_reserve(const std::string& database) {
    const std::string path = database + reserve_suffix;
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && status.st_size > 0 &&
           ::truncate(path.c_str(), std::max<off_t>(status.st_size - reserve_slice, 0)) == 0;
}

}  // namespace

DamagedDatabase::DamagedDatabase(const std::string& path, const std::string& symptom)
    : DatabaseFault{path + " is damaged (" + symptom +
                    "); keep a copy of its directory, have the disk checked, and restore a backup "
                    "as operating.md describes"} {}

Rows::Rows(sqlite3_stmt* statement) : statement_{statement, rewind_statement} {}

bool Rows::next() {
    return check_sql(sqlite3_step(statement_.get()), statement_.get()) == SQLITE_ROW;
}

bool Rows::is_null(int column) const {
    return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

std::int64_t Rows::number(int column) const {
    return sqlite3_column_int64(statement_.get(), column);
}

std::uint64_t Rows::size(int column) const {
    return static_cast<std::uint64_t>(number(column));
}

std::string Rows::text(int column) const {
    const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    if (start == nullptr) return {};
    return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Cells Rows::cells() const {
    Cells cells;
    for (int column = 0; column < sqlite3_column_count(statement_.get()); ++column) {
        Cell& cell = cells[sqlite3_column_name(statement_.get(), column)];
        if (sqlite3_column_type(statement_.get(), column) == SQLITE_INTEGER) {
            cell = number(column);
        } else if (!is_null(column)) {
            cell = text(column);
        }
    }
    return cells;
}

void Rows::bind(const Cells& cells) {
    while (bound_ < sqlite3_bind_parameter_count(statement_.get())) {
        const auto cell = cells.find(sqlite3_bind_parameter_name(statement_.get(), bound_ + 1) + 1);
        if (cell == cells.end() || std::holds_alternative<std::monostate>(cell->second)) {
            bind(std::nullopt);
        } else if (const auto* number = std::get_if<std::int64_t>(&cell->second)) {
            bind(*number);
        } else {
            bind(std::get<std::string>(cell->second));
        }
    }
}

void Rows::bind(std::nullopt_t) {
    check_sql(sqlite3_bind_null(statement_.get(), ++bound_), statement_.get());
}

void Rows::bind(std::int64_t value) {
    check_sql(sqlite3_bind_int64(statement_.get(), ++bound_, value), statement_.get());
}

void Rows::bind(std::string_view value) {
    check_sql(sqlite3_bind_text64(statement_.get(), ++bound_, start_of(value), value.size(),
                                  SQLITE_TRANSIENT, SQLITE_UTF8),
              statement_.get());
}

void Rows::bind(Bytes value) {
    check_sql(sqlite3_bind_blob64(statement_.get(), ++bound_, start_of(value.bytes),
                                  value.bytes.size(), SQLITE_TRANSIENT),
              statement_.get());
}

Database::Database(std::string path, Access access)
    : path_{std::move(path)}, connection_{nullptr, sqlite3_close} {
    const int mode =
        access == Access::write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    sqlite3* opened = nullptr;
    const int result = sqlite3_open_v2(path_.c_str(), &opened,
                                       mode | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE, nullptr);
    connection_.reset(opened);
    if (result != SQLITE_OK) {
        throw DatabaseFault{path_ + " cannot be opened (" + sqlite3_errstr(result) +
                            "); check that it is there, and belongs to cordon-collect"};
    }
    sqlite3_busy_timeout(opened, busy_timeout_ms);
    script("PRAGMA temp_store = MEMORY");
    if (access == Access::read) {
        const auto must_stop = [](void*) { return readers_must_stop ? 1 : 0; };
        sqlite3_progress_handler(opened, steps_between_checks, must_stop, nullptr);
        return;
    }

    // Opening writes too, so it may use the reserve of a store that is full.
    give_up_some_reserve(path_);
    script(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608");
}

void Database::script(const std::string& sql) {
    check_sql(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr),
              connection_.get());
}

sqlite3_stmt* Database::prepared(std::string_view sql) {
    if (const auto known = statements_.find(sql); known != statements_.end()) {
        return known->second.get();
    }
    sqlite3_stmt* statement = nullptr;
    check_sql(sqlite3_prepare_v3(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                                 SQLITE_PREPARE_PERSISTENT, &statement, nullptr),
              connection_.get());
    statements_.try_emplace(std::string{sql}, statement, sqlite3_finalize);
    return statement;
}

void Database::transact(const std::function<void()>& changes) {
    with_reserve([&] { transact_once(changes, "COMMIT"); });
}

void Database::rehearse(const std::function<void()>& changes) {
    with_reserve([&] { transact_once(changes, "ROLLBACK"); });
}

std::exception_ptr Database::attempt_part(const std::function<void()>& changes) {
    run("SAVEPOINT part");
    std::exception_ptr error;
    try {
        changes();
    } catch (const std::exception&) {
        if (sqlite3_get_autocommit(connection_.get()) != 0) throw;  // all has been taken back
        error = std::current_exception();
        run("ROLLBACK TO part");
    }
    run("RELEASE part");
    return error;
}

void Database::with_reserve(const std::function<void()>& write) {
    for (;;) {
        try {
            return write();
        } catch (const std::system_error& error) {
            if (error.code().value() != ENOSPC || !give_up_some_reserve(path_)) throw;
        }
    }
}

void Database::transact_once(const std::function<void()>& changes, std::string_view ending) {
    run("BEGIN IMMEDIATE");
    try {
        changes();
        run(ending);
    } catch (...) {
        // After some errors SQLite has rolled back already.
        if (sqlite3_get_autocommit(connection_.get()) == 0) run("ROLLBACK");
        throw;
    }
}

void Database::require_reserve() const {
    const Fd file = open_path(path_ + reserve_suffix, O_WRONLY | O_CREAT, 0600);
    if (::lseek(file.get(), 0, SEEK_END) == reserve_size) return;
    if (const int error = ::posix_fallocate(file.get(), 0, reserve_size); error != 0) {
        throw std::system_error{error, std::generic_category(), "reserve space for the database"};
    }
}

void Database::checkpoint() {
    readers_must_stop = true;
    with_reserve([this] {
        check_sql(sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE,
                                            nullptr, nullptr),
                  connection_.get());
    });
}

bool Database::try_checkpoint() {
    sqlite3_busy_timeout(connection_.get(), 0);
    const int result = sqlite3_wal_checkpoint_v2(connection_.get(), "main",
                                                 SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    sqlite3_busy_timeout(connection_.get(), busy_timeout_ms);
    return result == SQLITE_OK;
}

}  // namespace cordon::collect
