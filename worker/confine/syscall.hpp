// System calls without a C library, so that confinement works with any image's.
#pragma once

#include <sys/syscall.h>

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "Cordon's sandbox is written for x86-64 and arm64 only"
#endif

namespace cordon::worker {

// Returns a negated errno on failure. Always inlined: after vfork the two sides share a stack, so
// the call must leave no return address on it.
template <class A = long, class B = long, class C = long, class D = long, class E = long>
[[gnu::always_inline]] inline long sys(long number, A a = 0, B b = 0, C c = 0, D d = 0, E e = 0) {
    // NOLINTBEGIN(*-cstyle-cast, *-casting): each argument is a pointer or an integer
#ifdef __x86_64__
    register long fourth asm("r10") = (long)d;
    register long fifth asm("r8") = (long)e;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"((long)a), "S"((long)b), "d"((long)c), "r"(fourth), "r"(fifth)
                 : "rcx", "r11", "memory");
    return number;
#else
    register long call asm("x8") = number;
    register long first asm("x0") = (long)a;
    register long second asm("x1") = (long)b;
    register long third asm("x2") = (long)c;
    register long fourth asm("x3") = (long)d;
    register long fifth asm("x4") = (long)e;
    asm volatile("svc 0"
                 : "+r"(first)
                 : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth)
                 : "memory");
    return first;
#endif
    // NOLINTEND(*-cstyle-cast, *-casting)
}

// dup2(), which arm64 lacks.
inline long copy_descriptor(long from, long to) {
    return from == to ? to : sys(SYS_dup3, from, to);
}

[[noreturn]] inline void leave(int status) {
    for (;;) sys(SYS_exit_group, status);
}

}  // namespace cordon::worker
