// System calls without a C library, so that confinement works with any image's.
#pragma once

#include <sys/syscall.h>

#ifndef __x86_64__
#error "Cordon's sandbox is written for x86-64 only"
#endif

namespace cordon::worker {

// Returns a negated errno on failure. Always inlined: after vfork the two sides share a stack, so
// the call must leave no return address on it.
template <class A = long, class B = long, class C = long, class D = long, class E = long>
[[gnu::always_inline]] inline long sys(long number, A a = 0, B b = 0, C c = 0, D d = 0, E e = 0) {
    // NOLINTBEGIN(*-cstyle-cast, *-casting): each argument is a pointer or an integer
    register long fourth asm("r10") = (long)d;
    register long fifth asm("r8") = (long)e;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"((long)a), "S"((long)b), "d"((long)c), "r"(fourth), "r"(fifth)
                 : "rcx", "r11", "memory");
    // NOLINTEND(*-cstyle-cast, *-casting)
    return number;
}

[[noreturn]] inline void leave(int status) {
    for (;;) sys(SYS_exit_group, status);
}

}  // namespace cordon::worker
