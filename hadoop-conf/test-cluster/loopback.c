/* Preloaded into the test cluster: a socket bound to every interface is bound to loopback instead.
 * The shuffle service and MapReduce's application master have no setting for their address. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t length) {
    struct sockaddr_in local;
    if (length == sizeof local && address->sa_family == AF_INET) {
        local = *(const struct sockaddr_in *)address;
        if (local.sin_addr.s_addr == htonl(INADDR_ANY)) {
            local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
            address = (const struct sockaddr *)&local;
        }
    }
    return syscall(SYS_bind, socket, address, length);
}
