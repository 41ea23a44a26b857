// One thread's connection to SQLite. A full disk or quota is thrown as the std::system_error
// ENOSPC.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

#include "common/id.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace cordon::collect {

// The database is unfit for use. The message, which is for an admin, has its path and the remedy.
class DatabaseFault : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

class DamagedDatabase : public DatabaseFault {
public:
    DamagedDatabase(const std::string& path, const std::string& symptom);
};

// A parameter that is not text.
struct Bytes {
    std::string_view bytes;
};

// A row's values by their names. Bytes are text here.
using Cell = std::variant<std::monostate, std::int64_t, std::string>;
using Cells = std::map<std::string, Cell>;

// A running statement. Only one of the same SQL may exist at a time.
class Rows {
public:
    bool next();
    // Ends the statement early, as destroying it does.
    void stop() { statement_.reset(); }
    [[nodiscard]] bool is_null(int column) const;
    [[nodiscard]] std::int64_t number(int column) const;
    [[nodiscard]] std::uint64_t size(int column) const;
    [[nodiscard]] std::string text(int column) const;
    [[nodiscard]] Cells cells() const;
    template <class Identifier>
    [[nodiscard]] Identifier id(int column) const {
        return Identifier::parse(text(column)).value();
    }

private:
    friend class Database;
    explicit Rows(sqlite3_stmt* statement);

    void bind(std::nullopt_t);
    void bind(std::int64_t value);
    void bind(std::uint64_t value) { bind(static_cast<std::int64_t>(value)); }
    void bind(std::uint32_t value) { bind(std::int64_t{value}); }
    void bind(int value) { bind(std::int64_t{value}); }
    void bind(std::string_view value);
    void bind(Bytes value);
    // All parameters, each of the form :NAME. One that has no cell is NULL.
    void bind(const Cells& cells);
    template <class Kind>
    void bind(const Id<Kind>& value) {
        bind(value.str());
    }
    template <class T>
    void bind(const std::optional<T>& value) {
        value ? bind(*value) : bind(std::nullopt);
    }

    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
    int bound_ = 0;
};

class Database {
public:
    enum class Access { read, write };
    Database(std::string path, Access access);

    [[nodiscard]] const std::string& path() const { return path_; }
    void script(const std::string& sql);

    // Each SQL text is prepared once.
    template <class... Values>
    Rows query(std::string_view sql, const Values&... values) {
        Rows rows{prepared(sql)};
        (rows.bind(values), ...);
        return rows;
    }
    template <class... Values>
    void run(std::string_view sql, const Values&... values) {
        query(sql, values...).next();
    }
    // The first value of the first row; 0 if there is none.
    template <class... Values>
    std::int64_t number(std::string_view sql, const Values&... values) {
        Rows rows = query(sql, values...);
        return rows.next() ? rows.number(0) : 0;
    }

    // On return the changes are on disk; after an exception none was made. If the disk is full,
    // some of the reserve is given up and `changes` runs again.
    void transact(const std::function<void()>& changes);
    // Makes the changes, and takes them back.
    void rehearse(const std::function<void()>& changes);
    // Within either. If `changes` throws, it alone is taken back.
    std::exception_ptr attempt_part(const std::function<void()>& changes);

    // The reserve is a file of no content, which lets a full store still end jobs and delete
    // files. Call this before taking on more: it throws unless the reserve is, or can be, in place.
    // Any thread may.
    void require_reserve() const;

    // Moves the write-ahead log into the database's own file. From then on every reader fails.
    void checkpoint();
    // The same, unless a reader is in the way.
    bool try_checkpoint();

private:
    sqlite3_stmt* prepared(std::string_view sql);
    void with_reserve(const std::function<void()>& write);
    void transact_once(const std::function<void()>& changes, std::string_view ending);

    std::string path_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
    std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>, std::less<>>
        statements_;
};

}  // namespace cordon::collect
