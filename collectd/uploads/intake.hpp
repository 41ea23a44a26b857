// One upload, from its first check to its row.
#pragma once

#include <memory>
#include <optional>

#include "collectd/store/settlement.hpp"
#include "collectd/store/store.hpp"
#include "common/owning_steps.hpp"

namespace cordon::collect {

class Intake : public OwningSteps<Intake> {
public:
    // Throws Refusal for a bad name, and for a size that does not fit.
    Intake(Store& store, const BeginUpload& request);

    Draft& draft() { return *draft_; }
    // Takes room for that many bytes in all. Throws Refusal if there is none.
    void make_room(std::uint64_t size);
    // Once all content is in the draft: describes the file, stores it, and answers.
    void complete(Then<FileInfo> done);
    void fail(const std::exception_ptr& error) { answer(error); }

private:
    void settle(std::vector<Verdict> verdicts);
    void free_id();
    void record(bool);
    void answer(Result<FileInfo> result);

    Store& store_;
    BeginUpload request_;
    TenantPolicyPtr policy_;
    Reservation room_;
    Reservation room_for_picture_;
    DraftPtr draft_;
    Settlement settlement_;
    NewFile file_;
    Then<FileInfo> done_;
};

}  // namespace cordon::collect
