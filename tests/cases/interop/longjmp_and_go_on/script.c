#include <setjmp.h>
#include <string.h>

typedef void (*callback)(int);

static __thread jmp_buf *handler;

int protect(callback body, int argument) {
    jmp_buf own, *outer = handler;
    volatile int failed = 1;
    handler = &own;
    if (!setjmp(own)) {
        body(argument);
        failed = 0;
    }
    handler = outer;
    return failed;
}

void raise_error(void) { longjmp(*handler, 1); }

void call(callback body, int argument) { body(argument); }

// Overwrites the stack where the abandoned frames were, and calls back from below them.
static int descend(callback body, int depth) {
    volatile char filler[256];
    memset((char *)filler, 0x5A, sizeof filler);
    if (depth > 0) descend(body, depth - 1); else body(0);
    return filler[0];
}

// As an interpreter does, it catches the error and goes on without returning to managed code.
int recover(callback failing, int nesting, callback next, int depth) {
    int failed = protect(failing, nesting);
    descend(next, depth);
    return failed;
}
