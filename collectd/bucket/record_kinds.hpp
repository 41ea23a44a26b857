// The SQL of each kind of record. The names of the cells are part of the bucket's format.
#pragma once

#include <string>
#include <vector>

namespace cordon::collect::records {

// Parameters are :tenant, :workspace, :key and the cells' names.
struct Kind {
    std::string name;
    std::string key;      // an expression,
    std::string columns;  // and the cells, of
    std::string rows;     // "TABLES WHERE" they are the owner's
    std::string has_key;  // a condition that an index serves
    std::string order;
    std::vector<std::string> erase;
    std::vector<std::string> store;  // whether it is there or not
};

// What another refers to comes first.
const std::vector<Kind>& kinds();

// A change to a row of `table` touches the records that this gives: "tenant, workspace, kind, key
// FROM…", in which ROW is the row.
struct Touch {
    std::string table;
    std::string select;
};
const std::vector<Touch>& touches();

}  // namespace cordon::collect::records
