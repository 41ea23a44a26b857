#pragma once

#include "common/steps.hpp"

namespace cordon {

// For an object that nothing else keeps: it lasts for as long as one of these steps is awaited.
template <class Self>
class OwningSteps : public Steps<Self> {
protected:
    template <class Method>
    auto owning_step(Method method) {
        return [self = this->shared_from_this(), next = this->step(method)](auto... given) {
            next(std::move(given)...);
        };
    }
};

}  // namespace cordon
