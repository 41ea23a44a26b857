#include "collectd/failure.hpp"

#include <cerrno>
#include <system_error>

#include "collectd/bucket/bucket.hpp"
#include "collectd/store/database.hpp"
#include "common/log.hpp"

namespace cordon::collect {

Refusal explain(const std::exception_ptr& error, Audience audience) {
    try {
        std::rethrow_exception(error);
    } catch (const Refusal& refusal) {
        return refusal;
    } catch (const BucketFault& fault) {
        static std::string last;  // an outage fails every request alike
        if (std::exchange(last, fault.what()) != fault.what()) log::error(fault.what());
        return {"unavailable", audience == Audience::admin
                                   ? fault.what()
                                   : "Cordon cannot reach the bucket that holds its files. What "
                                     "was stored before is safe. Try again soon; if it lasts, an "
                                     "admin finds the cause with `sudo cordon doctor`."};
    } catch (const DatabaseFault& fault) {
        log::alarm(fault.what());
        return {"unavailable", audience == Audience::admin ? fault.what() : store_needs_an_admin};
    } catch (const std::exception& cause) {
        const auto* system = dynamic_cast<const std::system_error*>(&cause);
        const int code = system != nullptr ? system->code().value() : 0;
        if (code == ENOSPC || code == EDQUOT) {
            log::alarm("the disk that holds the store is full, or its quota is used up");
            return {"unavailable",
                    "The disk that holds Cordon's files is full. What was stored before is safe. "
                    "Delete files, or ask the administrator to free space."};
        }
        log::error(cause.what());
        if (audience == Audience::admin) return {"unavailable", cause.what()};
    }
    return {"unavailable", "Cordon's store failed; its journal has the cause."};
}

void log_failure(const std::string& action, const std::exception_ptr& error) {
    if (error) log::error("cannot " + action + ": " + message_of(error));
}

Then<> only_log(std::string action) {
    return
        [action = std::move(action)](const auto& result) { log_failure(action, result.error()); };
}

void try_to(const std::string& action, const std::function<void()>& work) {
    log_failure(action, attempt(work));
}

}  // namespace cordon::collect
