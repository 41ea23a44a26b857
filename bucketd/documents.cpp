#include "bucketd/documents.hpp"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "bucketd/printable.hpp"

namespace cordon::bucket {
namespace {

// Empty unless all of the text is XML.
pugi::xml_document document_in(std::string_view xml) {
    pugi::xml_document document;
    if (!document.load_buffer(xml.data(), xml.size())) document.reset();
    return document;
}

[[noreturn]] void throw_not_s3(const std::string& lack) {
    throw std::runtime_error{"the server's answer has no " + lack +
                             "; check that bucket.endpoint is the address of its S3 API"};
}

}  // namespace

bool is_key(std::string_view text) {
    return !text.empty() && text.size() <= 512 && text.front() != '/' && text.back() != '/' &&
           text.find("//") == std::string::npos &&
           text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-/") == std::string::npos;
}

std::string bare_etag(std::string_view text) {
    if (text.size() >= 2 && text.front() == '"' && text.back() == '"') {
        text = text.substr(1, text.size() - 2);
    }
    const auto fits = [](char c) { return c > ' ' && c <= '~' && c != '"'; };
    if (text.empty() || text.size() > 256 || !std::all_of(text.begin(), text.end(), fits)) {
        throw_not_s3("strong ETag");
    }
    return std::string{text};
}

ServerError error_in(std::string_view xml) {
    const pugi::xml_document document = document_in(xml);
    const pugi::xml_node error = document.child("Error");
    return {printable(error.child_value("Code")), printable(error.child_value("Message"))};
}

ObjectPage page_in(std::string_view xml, std::string_view prefix) {
    const pugi::xml_document document = document_in(xml);
    const pugi::xml_node result = document.child("ListBucketResult");
    if (!result) throw_not_s3("listing");
    ObjectPage page;
    for (const pugi::xml_node& object : result.children("Contents")) {
        const std::string_view key = object.child_value("Key");
        if (!key.starts_with(prefix) || !is_key(key.substr(prefix.size()))) continue;
        page.objects.push_back(
            {std::string{key.substr(prefix.size())}, bare_etag(object.child_value("ETag"))});
    }
    if (result.child("IsTruncated").text().as_bool()) {
        page.next = result.child_value("NextContinuationToken");
        if (page.next.empty()) throw_not_s3("token for the next page, as ListObjectsV2 gives");
    }
    return page;
}

std::string upload_id_in(std::string_view xml) {
    const pugi::xml_document document = document_in(xml);
    std::string id = document.child("InitiateMultipartUploadResult").child_value("UploadId");
    if (id.empty()) throw_not_s3("id for the upload");
    return id;
}

bool confirms_upload(std::string_view xml) {
    return !document_in(xml).child("CompleteMultipartUploadResult").empty();
}

std::string list_of_parts(const std::vector<std::string>& etags) {
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("CompleteMultipartUpload");
    list.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
    for (unsigned number = 0; const std::string& etag : etags) {
        pugi::xml_node part = list.append_child("Part");
        part.append_child("PartNumber").text() = ++number;
        part.append_child("ETag").text() = ('"' + etag + '"').c_str();
    }
    std::ostringstream xml;
    document.save(xml, "", pugi::format_raw);
    return xml.str();
}

}  // namespace cordon::bucket
