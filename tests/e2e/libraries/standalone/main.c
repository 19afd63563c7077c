/* A client as firmware would write it, with none of tlscost's code. It is the second way to the
 * heap, stack and CPU that tlscost reports for a C library. Link it with mbedtls.c or wolfssl.c.
 *
 * Usage: client PORT CA_FILE VERSION cpu COUNT      prints the CPU seconds of each download
 *        client PORT CA_FILE VERSION massif FILE    shakes hands, after a snapshot into FILE
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <valgrind/valgrind.h>

#include "client.h"

enum { BODY_BYTES = 1000, WARM_UPS = 3, BALLAST_BYTES = 1 << 20 };
static const char REQUEST[] = "GET /get_response?size=1000 HTTP/1.1\r\nHost: localhost\r\n\r\n";

static void fetch(void)
{
    static char reply[2 * BODY_BYTES];
    const char *blank_line = NULL;
    size_t length = 0;

    client_write(REQUEST, strlen(REQUEST));
    while (!blank_line || reply + length < blank_line + 4 + BODY_BYTES) {
        length += client_read(reply + length, sizeof reply - length);
        blank_line = memmem(reply, length, "\r\n\r\n", 4);
    }
}

static void visit(int port, int downloads)
{
    struct sockaddr_in server = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int on = 1, descriptor = socket(AF_INET, SOCK_STREAM, 0);
    char rest[64];

    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(descriptor, (struct sockaddr *)&server, sizeof server) != 0) {
        perror("connect");
        exit(1);
    }
    client_open(&descriptor);
    if (downloads)
        fetch();
    client_close();
    shutdown(descriptor, SHUT_WR);
    while (read(descriptor, rest, sizeof rest) > 0)
        continue;
    close(descriptor);
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* Massif keeps one peak for a whole program. The ballast makes it this connection's. */
__attribute__((noinline)) static void visit_on_ballast(int port, const char *snapshot_file)
{
    static char command[4096];
    char on_stack[BALLAST_BYTES];
    char *volatile ballast[] = {on_stack, malloc(BALLAST_BYTES)};

    snprintf(command, sizeof command, "snapshot %s", snapshot_file);
    VALGRIND_MONITOR_COMMAND(command);
    visit(port, 0);
    free(ballast[1]);
}

int main(int count, char **arguments)
{
    if (count != 6)
        return 2;
    int port = atoi(arguments[1]);
    client_configure(arguments[2], strcmp(arguments[3], "1.3") == 0);
    /* The libraries build tables on first use, which tlscost leaves out too. */
    for (int round = 0; round < WARM_UPS; round++)
        visit(port, 0);
    if (strcmp(arguments[4], "massif") == 0) {
        visit_on_ballast(port, arguments[5]);
        return 0;
    }
    for (int left = atoi(arguments[5]); left > 0; left--) {
        double began = cpu_seconds();
        visit(port, 1);
        printf("%.9f\n", cpu_seconds() - began);
    }
    return 0;
}
