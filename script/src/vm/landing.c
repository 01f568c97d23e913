/* Rust cannot call sigsetjmp, which returns twice. `watchdog.rs` says what this is for. */
#include <setjmp.h>
#include <stddef.h>

/* Calls `run`, and meanwhile has `*landing` point to where a jump ends. Returns 0 after a jump. */
int tickshard_run_with_landing(void (*run)(void *), void *data, void *volatile *landing) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        *landing = NULL;
        return 0;
    }
    *landing = &here;
    run(data);
    *landing = NULL;
    return 1;
}

_Noreturn void tickshard_jump(void *landing) {
    siglongjmp(*(sigjmp_buf *)landing, 1);
}
