/* Preloaded into gnutls-serv, which has no option for the address that it listens on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>

typedef int lookup(const char *, const char *, const struct addrinfo *, struct addrinfo **);

int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
                struct addrinfo **result)
{
    lookup *next = (lookup *)dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo plain = {.ai_socktype = hints ? hints->ai_socktype : 0};
    return node ? next(node, service, hints, result) : next("127.0.0.1", service, &plain, result);
}
