#include "collectd/uploads/intake.hpp"

#include "collectd/jobs/limit_hits.hpp"
#include "common/file_name.hpp"

namespace cordon::collect {

Intake::Intake(Store& store, const BeginUpload& request)
    : store_{store}, request_{request}, policy_{store.policy.require(request.owner.tenant)} {
    if (request.origin == Origin::artifact) {
        throw Refusal{"invalid_argument", "Only a job can make an artifact."};
    }
    request_.name = checked_name(request.name);
    make_room(request.size.value_or(0));
    store_.require_room_for_work(request_.owner, policy_->limits);
    draft_ = store_.new_draft();
}

void Intake::make_room(std::uint64_t size) {
    const Limits& limits = policy_->limits;
    if (const std::uint64_t largest = policy_->largest_input(); size > largest) {
        throw Refusal{"too_large", "The file is larger than " +
                                       describe_size_limit("input", largest) +
                                       ". Compress or split it."};
    }
    room_.reset();
    room_ = store_.quota.reserve(request_.owner, limits, charge_for(size));
}

void Intake::complete(Then<FileInfo> done) {
    done_ = std::move(done);
    draft_->seal();
    Inspection inspection{party_of(request_.owner), policy_, store_.policy.host.clamd,
                          InspectionMode::upload};
    inspection.files.push_back({request_.name, [draft = draft_] { return draft->open(); }});
    store_.inspectors.inspect(std::move(inspection), owning_step(&Intake::settle));
}

void Intake::settle(std::vector<Verdict> verdicts) {
    file_ =
        describe_file(request_.name, request_.origin, *draft_, std::move(verdicts.at(0)), *policy_);
    if (request_.id) file_.info.id = *request_.id;
    room_for_picture_ = store_.files.make_room_for_picture(request_.owner, policy_->limits, file_);
    settlement_.add(store_.blobs, blob_path(request_.owner, draft_->sha256()), draft_);
    settlement_.run(store_, request_.owner, party_of(request_.owner),
                    owning_step(&Intake::free_id));
}

// A shared file has the same id each time that it is imported.
void Intake::free_id() {
    store_.files.expire(request_.owner, file_.info.id, owning_step(&Intake::record));
}

void Intake::record(bool /*had_expired*/) {
    const auto add_row = [this](Database& database) {
        const std::optional<FileInfo> imported =
            Files::stored(database, request_.owner, file_.info.id);
        if (!imported) Files::add(database, request_.owner, file_, std::nullopt);
        settlement_.record(database);
        return imported.value_or(file_.info);
    };
    store_.commits.commit(request_.owner, add_row, owning_step(&Intake::answer));
}

void Intake::answer(Result<FileInfo> result) {
    room_.reset();
    room_for_picture_.reset();
    done_(std::move(result));
}

}  // namespace cordon::collect
