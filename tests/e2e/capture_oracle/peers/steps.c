/* Takes the steps that clients.rs describes. The file that includes this one gives the TLS. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void tls_open(int socket, int is_tls13, int has_certificate);
static int tls_write(const unsigned char *bytes, size_t length);
static int tls_read(unsigned char *bytes, size_t room);
static void tls_update(void);
static void tls_alert(void);
static void tls_end(void);

static int check(int result, const char *step)
{
    if (result < 0) {
        fprintf(stderr, "%s failed with %d\n", step, result);
        exit(1);
    }
    return result;
}

static int dial(const char *host, const char *port)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST}, *address;

    check(getaddrinfo(host, port, &hints, &address), "address");
    int fd = check(socket(address->ai_family, SOCK_STREAM, 0), "socket");
    check(connect(fd, address->ai_addr, address->ai_addrlen), "connect");
    return fd;
}

static void take(const char *step)
{
    static unsigned char bytes[1 << 16], reply[1 << 18];
    const char *argument = strchr(step, ':') + 1;
    size_t length = 0, done = 0;

    while (argument[2 * length] && sscanf(argument + 2 * length, "%2hhx", bytes + length) == 1
           && argument[2 * length + 1])
        length++;
    if (step[0] == 'w') {
        while (done < length)
            done += check(tls_write(bytes + done, length - done), "write");
    } else if (step[0] == 'r') {
        while (done < length || memcmp(reply + done - length, bytes, length) != 0) {
            int count = tls_read(reply + done, sizeof reply - done);
            done += check(count ? count : -1, "read");
        }
    } else if (step[0] == 'p') {
        usleep(1000 * atoi(argument));
    } else if (step[0] == 'u') {
        tls_update();
    } else {
        tls_alert();
    }
}

int main(int count, char **arguments)
{
    for (int left = atoi(arguments[5]); left > 0; left--) {
        int fd = dial(arguments[1], arguments[2]);
        tls_open(fd, strcmp(arguments[3], "1.3") == 0, strcmp(arguments[4], "yes") == 0);
        for (int index = 6; index < count; index++)
            take(arguments[index]);
        tls_end();
        close(fd);
    }
    return 0;
}
