#include "collectd/bucket/document.hpp"

#include <nlohmann/json.hpp>

namespace cordon::collect {
namespace {

constexpr int document_format = 1;
using Cbor = nlohmann::json;

// As bytes, since CBOR's text must be UTF-8.
Cbor cbor_of(const std::string& text) {
    return Cbor::binary({text.begin(), text.end()});
}

Cbor cbor_of(const Cells& cells) {
    Cbor object = Cbor::object();
    for (const auto& [name, cell] : cells) {
        Cbor& value = object[name];
        if (const auto* number = std::get_if<std::int64_t>(&cell)) value = *number;
        if (const auto* text = std::get_if<std::string>(&cell)) value = cbor_of(*text);
    }
    return object;
}

std::string bytes_in(const Cbor& value) {
    return {value.get_binary().begin(), value.get_binary().end()};
}

Cells cells_in(const Cbor& object) {
    Cells cells;
    for (const auto& [name, value] : object.get_ref<const Cbor::object_t&>()) {
        Cell& cell = cells[name];
        if (value.is_binary()) cell = bytes_in(value);
        if (value.is_number_integer()) cell = value.get<std::int64_t>();
    }
    return cells;
}

template <class Value>
Value field_or_nothing(const Cells& fields, const std::string& name) {
    const auto found = fields.find(name);
    const Value* value = found == fields.end() ? nullptr : std::get_if<Value>(&found->second);
    return value != nullptr ? *value : Value{};
}

}  // namespace

std::int64_t Document::number(const std::string& field) const {
    return field_or_nothing<std::int64_t>(fields, field);
}

std::string Document::text(const std::string& field) const {
    return field_or_nothing<std::string>(fields, field);
}

std::string Document::write() const {
    Cbor object;
    object["format"] = document_format;
    object["fields"] = cbor_of(fields);
    for (const Record& record : records) {
        Cbor& item = object["records"].emplace_back();
        item["kind"] = record.kind;
        item["key"] = cbor_of(record.key);
        if (record.cells) item["cells"] = cbor_of(*record.cells);
    }
    for (const std::string& entry : entries) object["entries"].push_back(cbor_of(entry));
    std::string bytes;
    Cbor::to_cbor(object, bytes);
    return bytes;
}

// Only what a holder of the key wrote gets this far.
Document Document::read(std::string_view bytes) try {
    Cbor object = Cbor::from_cbor(bytes);
    if (object.at("format") > document_format)
        throw BucketDamage{"a newer Cordon has written to the bucket; upgrade this host"};
    Document document{cells_in(object.at("fields"))};
    for (const Cbor& item : object["records"]) {
        Record& record = document.records.emplace_back(
            Record{item.at("kind").get<std::string>(), bytes_in(item.at("key"))});
        if (item.contains("cells")) record.cells = cells_in(item.at("cells"));
    }
    for (const Cbor& entry : object["entries"]) document.entries.push_back(bytes_in(entry));
    return document;
} catch (const Cbor::exception&) {
    throw BucketDamage{"an object in the bucket is malformed"};
}

}  // namespace cordon::collect
