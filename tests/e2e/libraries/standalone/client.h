/* What main.c needs of a library. Each function exits on failure. */
#include <stddef.h>

/* Pins the version, AES-128-GCM and X25519, and verifies that the server is localhost. */
void client_configure(const char *authority_file, int is_tls13);
/* Makes a connection's state, and shakes hands. */
void client_open(int *socket);
void client_write(const char *bytes, size_t length);
size_t client_read(char *buffer, size_t size);
/* Sends a close_notify, and frees the connection's state. */
void client_close(void);
