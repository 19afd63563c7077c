/*
 * Joins a driver to tlscost on Linux. It guards each call against a crash, counts the heap, and
 * measures the stack. ../joint.rs is its other half.
 *
 * A measured call runs on a painted stack of its own. Whenever the driver needs the host or the
 * allocator, the work is done back on the host's stack, so that only the library leaves marks.
 */
#define _GNU_SOURCE
/* The checked longjmp refuses to leave another stack. */
#undef _FORTIFY_SOURCE

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "driver.h"

#define STACK_BYTES (1024 * 1024)
/* Unmapped, below the stack. A multiple of every page size. */
#define FENCE_BYTES (64 * 1024)
#define PAINT 0xa5

typedef uintptr_t word;
typedef word service(word, word, word, word);

struct joint_host {
    service *receive, *send, *secret, *accepts_name, *early_data, *random, *time_ms, *note_heap;
};

struct joint_call {
    int (*entry)(word, word, word, word, word, word);
    word arguments[6];
    int measures;
    int result;
    size_t stack_bytes;
};

/* The two stacks of a measured call, and the work that one asks of the other. */
struct measurement {
    ucontext_t host, driver;
    service *work;
    word arguments[4], answer;
    word top;
};

struct guard {
    sigjmp_buf escape;
    struct joint_call *call;
    struct measurement *measurement;
    volatile sig_atomic_t is_in_host, signal;
};

static const int FATAL[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
#define FATAL_COUNT (sizeof FATAL / sizeof *FATAL)

static struct sigaction earlier[FATAL_COUNT];
static struct joint_host host;
/* This model needs no allocation, so a signal handler may read it. */
static __thread struct guard *volatile current __attribute__((tls_model("initial-exec")));

/* ---- The guard ---- */

static void on_signal(int number, siginfo_t *info, void *context) {
    struct guard *guard = current;
    int is_from_outside = info->si_code <= 0 && info->si_pid != getpid();
    if (guard && !guard->is_in_host && !is_from_outside) {
        guard->signal = number;
        siglongjmp(guard->escape, 1);
    }
    /* Another driver's, or nobody's. */
    size_t index = 0;
    while (FATAL[index] != number) index++;
    if (earlier[index].sa_flags & SA_SIGINFO) {
        earlier[index].sa_sigaction(number, info, context);
    } else {
        sigaction(number, &earlier[index], NULL);
        raise(number);
    }
}

int joint_connect(const struct joint_host *services) {
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    action.sa_sigaction = on_signal;
    host = *services;
    for (size_t index = 0; index < FATAL_COUNT; index++) {
        if (sigaction(FATAL[index], &action, &earlier[index]) != 0) return -1;
    }
    return 0;
}

/* Stands in for the C library's, as the allocator below does: a failed assertion may call it. */
void exit(int status) {
    if (!current) _exit(status);
    current->signal = SIGQUIT;
    siglongjmp(current->escape, 1);
}

static void enter(struct joint_call *call) {
    const word *a = call->arguments;
    call->result = call->entry(a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* ---- The stack ---- */

static void enter_painted(void) {
    volatile char mark = 0;
    current->measurement->top = (word)&mark;
    enter(current->call);
    current->measurement->work = NULL;
}

/* Not inlined, since the compiler takes a switch of stacks to spoil its caller's variables. */
__attribute__((noinline)) static word deepest_mark(const unsigned char *bottom) {
    while (*bottom == PAINT) bottom++;
    return (word)bottom;
}

static void measure(struct guard *guard) {
    struct measurement now = {.work = NULL};
    unsigned char *area = mmap(NULL, FENCE_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (area == MAP_FAILED || mprotect(area, FENCE_BYTES, PROT_NONE) != 0) abort();
    memset(area + FENCE_BYTES, PAINT, STACK_BYTES);
    guard->measurement = &now;
    getcontext(&now.driver);
    now.driver.uc_stack.ss_sp = area + FENCE_BYTES;
    now.driver.uc_stack.ss_size = STACK_BYTES;
    now.driver.uc_link = &now.host;
    makecontext(&now.driver, enter_painted, 0);
    while (swapcontext(&now.host, &now.driver) == 0 && now.work) {
        const word *a = now.arguments;
        now.answer = now.work(a[0], a[1], a[2], a[3]);
    }
    guard->measurement = NULL;
    guard->call->stack_bytes = now.top - deepest_mark(area + FENCE_BYTES);
    munmap(area, FENCE_BYTES + STACK_BYTES);
}

/* Returns 0, or the signal that ended the call. */
int joint_call(struct joint_call *call) {
    struct guard guard;
    guard.call = call;
    guard.measurement = NULL;
    guard.is_in_host = guard.signal = 0;
    if (sigsetjmp(guard.escape, 0) == 0) {
        current = &guard;
        if (call->measures) {
            measure(&guard);
        } else {
            enter(call);
        }
    }
    current = NULL;
    return guard.signal;
}

static word on_host_stack(service *work, word a, word b, word c, word d) {
    struct measurement *now = current ? current->measurement : NULL;
    if (!now) return work(a, b, c, d);
    now->work = work;
    now->arguments[0] = a, now->arguments[1] = b, now->arguments[2] = c, now->arguments[3] = d;
    swapcontext(&now->driver, &now->host);
    return now->answer;
}

/* ---- The host's services ---- */

/* A crash in the host's own code is not the driver's, and must not be jumped over. */
static int ask(service *work, const void *a, const void *b, word c, word d) {
    if (current) current->is_in_host = 1;
    word answer = on_host_stack(work, (word)a, (word)b, c, d);
    if (current) current->is_in_host = 0;
    return (int)answer;
}

int host_receive(host_link *link, unsigned char *buffer, size_t size) {
    return ask(host.receive, link, buffer, size, 0);
}

int host_send(host_link *link, const unsigned char *bytes, size_t length) {
    return ask(host.send, link, bytes, length, 0);
}

void host_secret(host_link *link, const char *label, const unsigned char *secret, size_t length) {
    ask(host.secret, link, secret, length, (word)label);
}

int host_accepts_name(host_link *link, const unsigned char *certificate, size_t length) {
    return ask(host.accepts_name, link, certificate, length, 0);
}

void host_early_data(host_link *link, const unsigned char *bytes, size_t length) {
    ask(host.early_data, link, bytes, length, 0);
}

int host_random(unsigned char *buffer, size_t size) {
    return ask(host.random, NULL, buffer, size, 0);
}

int64_t host_time_ms(void) {
    int64_t time = 0;
    ask(host.time_ms, NULL, &time, 0, 0);
    return time;
}

/*
 * ---- The heap ----
 *
 * The driver is loaded with RTLD_DEEPBIND, so these stand in for the C library's functions in the
 * driver and in the TLS library, and nowhere else.
 */

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

enum request { ALLOCATE, ALLOCATE_ZEROED, REALLOCATE, FREE };

static word count_request(word request, word old, word count, word size) {
    void *block = NULL;
    switch (request) {
    case ALLOCATE: block = __libc_malloc(size); break;
    case ALLOCATE_ZEROED: block = __libc_calloc(count, size); break;
    case REALLOCATE: block = __libc_realloc((void *)old, size); break;
    default: __libc_free((void *)old);
    }
    host.note_heap(old, (word)block, count * size, 0);
    return (word)block;
}

static int is_counted(void) { return current && current->measurement; }

static void *counted(enum request request, void *old, size_t count, size_t size) {
    return (void *)on_host_stack(count_request, request, (word)old, count, size);
}

void *malloc(size_t size) {
    return is_counted() ? counted(ALLOCATE, NULL, 1, size) : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return is_counted() ? counted(ALLOCATE_ZEROED, NULL, count, size) : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return is_counted() ? counted(REALLOCATE, block, 1, size) : __libc_realloc(block, size);
}

void free(void *block) {
    if (is_counted()) {
        counted(FREE, block, 0, 0);
    } else {
        __libc_free(block);
    }
}
