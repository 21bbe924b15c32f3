/* Serves harness_call over standard input and output. A request is a command, a size and that many
 * bytes; a reply is a size and that many bytes. Commands and sizes are native uint64_t. */
#include <stdint.h>
#include <stdio.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out);

static uint64_t in[MESSAGE_BYTES / 8], out[MESSAGE_BYTES / 8];

int main(void)
{
    uint64_t request[2];
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    while (fread(request, sizeof request, 1, stdin) == 1) {
        size_t size = fread(in, 1, (size_t)request[1], stdin);
        uint64_t written = harness_call((uint32_t)request[0], (const uint8_t *)in, size, (uint8_t *)out);
        fwrite(&written, sizeof written, 1, stdout);
        if (written <= MESSAGE_BYTES) {
            fwrite(out, 1, (size_t)written, stdout);
        }
        fflush(stdout);
    }
    return 0;
}
