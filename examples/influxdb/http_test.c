// Tests the parsers natively: responses whole, cut short at every byte, and damaged at random.
#define SINKHOST_IMPLEMENTATION
#include "http.h"

const sh_connector sinkhost_connector = {0};

static const struct {
    const char *text;
    int status;
    bool keep_alive;
    const char *body;
} samples[] = {
    {"HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n", 204, true, ""},
    {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 400 Bad\r\ncontent-LENGTH:  3\r\n\r\nAbc", 400, true, "Abc"},
    {"HTTP/1.1 500 Oops\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nAb\r\nA\r\n0123456789\r\n0\r\nTrailer: 1\r\n\r\n", 500, true, "Ab0123456789"},
    {"HTTP/1.1 204\nConnection: Close\n\n", 204, false, ""},
    {"HTTP/1.0 401 No\r\nContent-Length: 1\r\n\r\nx", 401, false, "x"},
};

static http_response response;

// The copy is exact, so that a sanitizer sees a read past its end.
static int parse(const char *text, size_t size, bool ended) {
    char *copy = malloc(size + !size);
    assert(copy);
    int whole = http_parse_response((sh_bytes){memcpy(copy, text, size), size}, ended, &response);
    free(copy);
    return whole;
}

static int parse_text(const char *text, bool ended) { return parse(text, strlen(text), ended); }

static size_t random_below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

static void check_url(const char *text, const char *address, const char *path) {
    http_url url;
    int failed = http_parse_url(text, &url);
    assert(address ? !failed && !strcmp(url.address, address) && !strcmp(url.path, path) : failed);
}

int main(void) {
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        const char *text = samples[i].text;
        size_t size = strlen(text);
        assert(parse(text, size, false) == 1 && response.status == samples[i].status && response.keep_alive == samples[i].keep_alive);
        assert(!strcmp(sh_format("%.*s", (int)response.body.size, response.body.size ? response.body.data : ""), samples[i].body));
        assert(parse_text(sh_format("%sHTTP", text), false) == 1 && !response.keep_alive);
        for (size_t cut = 0; cut < size; cut++) assert(parse(text, cut, true) == 0);
        for (int round = 0; round < 10000; round++) {
            static const char bytes[] = "\r\n\n :01fF-\xff";
            char *damaged = sh_format("%s", text);
            for (int j = 0; j < 2; j++) damaged[random_below(size)] = bytes[random_below(sizeof bytes)];
            assert(parse(damaged, size, round % 2) <= 0 || (response.status >= 200 && response.body.size < size));
            sh_release(NULL);
        }
    }
    assert(parse_text("HTTP/1.1 502 Bad\r\n\r\nto the end", false) == 0);
    assert(parse_text("HTTP/1.1 502 Bad\r\n\r\nto the end", true) == 1 && response.body.size == 10 && !response.keep_alive);
    assert(parse_text("HTTP/1.1 400 Bad\r\nContent-Length: 99999999999999999999999\r\n\r\nx", true) == 0);
    assert(parse_text("HTTP/1.1 400 Bad\r\nContent-Length: -1\r\n\r\n", false) == -1);
    assert(parse_text("-ERR unknown command\r\n", false) == -1);

    check_url("http://db", "db:80", "");
    check_url("https://[::1]/a/b//", "[::1]:443", "/a/b");
    check_url("http://[::1]:8086/", "[::1]:8086", "");
    check_url("http://user:password@db", NULL, NULL);
    check_url("http:///path", NULL, NULL);
    return 0;
}
