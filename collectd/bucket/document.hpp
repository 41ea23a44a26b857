// The form of every object in the bucket but files' contents: CBOR, with named keys. This is a
// stored format, so a key is never renamed, and a change that an older host would misread needs a
// new format number.
#pragma once

#include <vector>

#include "collectd/store/database.hpp"

namespace cordon::collect {

// What the bucket holds cannot be used. The message is for an admin.
class BucketDamage : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// One row of a workspace, under names that are the same on every host.
struct Record {
    std::string kind;
    std::string key;
    std::optional<Cells> cells;  // absent if it has been deleted
};

struct Document {
    Cells fields;
    std::vector<Record> records;
    std::vector<std::string> entries;  // each a written Document

    // 0 or empty for a field that is not there.
    [[nodiscard]] std::int64_t number(const std::string& field) const;
    [[nodiscard]] std::string text(const std::string& field) const;

    [[nodiscard]] std::string write() const;
    // Throws BucketDamage.
    static Document read(std::string_view bytes);
};

}  // namespace cordon::collect
