// The input is the number of descriptors that came, as one byte, and then a message's body. It is
// decoded as each message in turn.
#include <cstdint>

#include "common/io.hpp"
#include "common/protocol/access.hpp"
#include "common/protocol/admin.hpp"
#include "common/protocol/backup.hpp"
#include "common/protocol/batch.hpp"
#include "common/protocol/bucket.hpp"
#include "common/protocol/egress.hpp"
#include "common/protocol/gateway.hpp"
#include "common/protocol/handover.hpp"
#include "common/protocol/hosts.hpp"
#include "common/protocol/inspector.hpp"
#include "common/protocol/queue.hpp"
#include "common/protocol/reload.hpp"
#include "common/protocol/sandbox.hpp"
#include "common/protocol/sessions.hpp"
#include "common/protocol/sets.hpp"
#include "common/protocol/spawn.hpp"
#include "common/protocol/spec.hpp"
#include "common/protocol/store.hpp"
#include "common/protocol/workspaces.hpp"
#include "tests/fuzz/property.hpp"

using namespace cordon;

namespace {

template <class Message>
void decode_as(const std::string& body, std::size_t descriptors) {
    static const Fd file = sealed_file("");
    Packet packet{.body = body};
    while (packet.descriptors.size() < descriptors) packet.descriptors.push_back(duplicate(file));
    try {
        const Packet again = encode(decode<Message>(std::move(packet)), reply_kind);
        require(again.body == body && again.descriptors.size() == descriptors,
                "only what an encoder writes is accepted");
    } catch (const ProtocolError&) {
    }
    if constexpr (requires { typename Message::Reply; }) {
        decode_as<typename Message::Reply>(body, descriptors);
    }
}

template <class... Messages>
void decode_as_each(const std::string& body, std::size_t descriptors) {
    (decode_as<Messages>(body, descriptors), ...);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size == 0) return 0;
    decode_as_each<Failure, ListQuarantine, ExportQuarantined, PurgeQuarantine, ReadAudit,
                   VerifyAudit, GetStoreMetrics, VerifyDatabase, VerifyFiles, OpenEgress,
                   EgressReport, EgressLimit, MakeStaging, DropStaging, BeginJob, EndJob,
                   ReloadPolicy, ForkWorker, StartWorker, PrepareWorker, ReleaseJob, JobExited,
                   RunJob, KillJob, ExpectTenant, GetPoolStatus, BeginUpload, FinishUpload, PutFile,
                   OpenFile, StatFile, ListFiles, MatchFiles, MakeSet, ReadSet, DeleteFile,
                   CreateJob, CancelJob, GetQueue, QueueChanged, Drain, Resume, StoreItem,
                   BackupHeading, BackUpStore, StageRestore, FinishRestore, JobFinished, GetJob,
                   ListJobs, EndSession, ListSessions, ListWorkspaces, RemoveWorkspace, SpawnPolicy,
                   KeptTemplate, GetAccessReport, GetGatewayMetrics, SubmitToSlurm, ReadSlurmQueue,
                   CancelInSlurm, RunBatchJob, PutObject, GetObject, DeleteObject, ListObjects,
                   BeginParts, PutPart, FinishParts, AbortParts, GetBucketReport, MoveStore,
                   inspector::InspectFile, inspector::PicturePart>({data + 1, data + size},
                                                                   data[0] % 8);
    return 0;
}
