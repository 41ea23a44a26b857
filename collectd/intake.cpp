#include "collectd/intake.hpp"

#include "collectd/failure.hpp"
#include "collectd/limit_hits.hpp"
#include "common/file_name.hpp"

namespace cordon::collect {

Intake::Intake(Store& store, const BeginUpload& request)
    : store_{store}, request_{request}, policy_{store.policy_of(request.owner.tenant)} {
    if (request.origin == Origin::artifact) {
        throw Refusal{"invalid_argument", "Only a job can make an artifact."};
    }
    request_.name = checked_name(request.name);
    make_room(request.size.value_or(0));
    store_.database.require_reserve();
    draft_ = store_.new_draft();
}

void Intake::make_room(std::uint64_t size) {
    const Limits& limits = policy_->limits;
    if (size > limits.input) {
        throw Refusal{"too_large", "The file is larger than " +
                                       describe_size_limit("input", limits.input) +
                                       ". Compress or split it."};
    }
    room_.reset();
    room_ = store_.quota.reserve(request_.owner, limits, charge_for(size));
}

void Intake::complete(const Responder<FileInfo>& responder) {
    draft_->seal();
    Inspection inspection{request_.owner.tenant, policy_, store_.policy.host.clamd,
                          InspectionMode::upload};
    inspection.files.push_back({request_.name, [draft = draft_] { return draft->open(); }});
    store_.inspectors.inspect(std::move(inspection), [self = shared_from_this(),
                                                      responder](std::vector<Verdict> verdicts) {
        const auto error = attempt([&] { self->settle(std::move(verdicts.at(0)), responder); });
        if (error) responder.fail(failure_of(error));
    });
}

void Intake::settle(Verdict verdict, const Responder<FileInfo>& responder) {
    NewFile file =
        describe_file(request_.name, request_.origin, *draft_, std::move(verdict), *policy_);
    if (request_.id) file.info.id = *request_.id;
    room_for_picture_ = store_.files.make_room_for_picture(request_.owner, policy_->limits, file);
    settlement_.add(store_.files.blobs(), blob_name(request_.owner, draft_->sha256()), draft_);
    settlement_.run(store_.background, request_.owner.tenant,
                    [self = shared_from_this(), file, responder](std::exception_ptr error) {
                        if (!error) error = attempt([&] { responder.reply(self->record(file)); });
                        if (error) responder.fail(failure_of(error));
                    });
}

FileInfo Intake::record(const NewFile& file) {
    room_.reset();
    room_for_picture_.reset();
    if (request_.id) {
        if (auto imported = store_.files.find(request_.owner, *request_.id)) return *imported;
        store_.files.expire(request_.owner, *request_.id);
    }
    store_.database.transact([&] { store_.files.add(request_.owner, file, std::nullopt); });
    return file.info;
}

}  // namespace cordon::collect
