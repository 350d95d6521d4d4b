/* Preloaded into the test cluster, so that a process has one address, 127.0.0.$NODE.
 * A socket bound to every interface is bound to that address instead, since the shuffle service and
 * MapReduce's application master have no setting for theirs. Connections come from it too, since
 * that is how the name node learns where a data node is. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static in_addr_t own_address(void) {
    const char *node = getenv("NODE");
    return htonl(INADDR_LOOPBACK - 1 + (node ? atoi(node) : 1));
}

int bind(int socket, const struct sockaddr *address, socklen_t length) {
    struct sockaddr_in local;
    if (length == sizeof local && address->sa_family == AF_INET) {
        local = *(const struct sockaddr_in *)address;
        if (local.sin_addr.s_addr == htonl(INADDR_ANY)) {
            local.sin_addr.s_addr = own_address();
            address = (const struct sockaddr *)&local;
        }
    }
    return syscall(SYS_bind, socket, address, length);
}

int connect(int socket, const struct sockaddr *address, socklen_t length) {
    struct sockaddr_in any = {.sin_family = AF_INET};
    if (address && address->sa_family == AF_INET) {
        bind(socket, (const struct sockaddr *)&any, sizeof any); /* fails if it is bound already */
    }
    return syscall(SYS_connect, socket, address, length);
}
