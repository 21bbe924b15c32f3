/* A whole Cortex-M program: it runs the self-test, and tells the debugger how that went. */
#include "aid.h"

extern char stack_top[];

static void reset(void)
{
    static aid_state state;
    const int application_exit = 0x20026, run_time_error = 0x20023;
    const int outcome = aid_self_test(&state) == AID_OK ? application_exit : run_time_error;
    register int call __asm__("r0") = 0x18; /* semihosting's SYS_EXIT */
    register int reason __asm__("r1") = outcome;
    __asm__ volatile("bkpt 0xab" : : "r"(call), "r"(reason));
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};
