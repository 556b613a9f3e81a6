#include "http.h"

#include <ctype.h>
#include <stdlib.h>

// Of a longer response, only the start is read.
enum { MAX_RESPONSE = 256 * 1024 };

int http_parse_url(const char *text, http_url *url) {
    url->secure = !strncmp(text, "https://", 8);
    bool valid = (url->secure || !strncmp(text, "http://", 7)) && !strpbrk(text, "?#@");
    for (const char *c = text; *c; c++) valid = valid && isgraph((unsigned char)*c);
    const char *host = valid ? strstr(text, "//") + 2 : "";
    size_t host_size = strcspn(host, "/"), path_size = strlen(host + host_size);
    if (!host_size) return sh_fail(SH_INVALID_CONFIG, "the property \"url\" must be http://HOST[:PORT][/PATH] or the same with https, without a user or a query");
    while (path_size && host[host_size + path_size - 1] == '/') path_size--;
    url->host = sh_format("%.*s", (int)host_size, host);
    url->path = sh_format("%.*s", (int)path_size, host + host_size);
    const char *colon = strrchr(url->host, ':');
    url->address = colon && !strchr(colon, ']') ? url->host : sh_format("%s:%d", url->host, url->secure ? 443 : 80);
    return 0;
}

void http_append_escaped(sh_buffer *query, const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) sh_appendf(query, isalnum(*c) ? "%c" : "%%%02X", *c);
}

static void skip(sh_bytes *rest, size_t size) {
    rest->data += size;
    rest->size -= size;
}

// Takes a line, and returns it in lower case and without its end, or NULL if it is not all there.
static const char *take_line(sh_bytes *rest) {
    const char *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    if (!end) return NULL;
    size_t size = (size_t)(end - rest->data);
    char *line = sh_alloc(size + 1, 1);
    for (size_t i = 0; i < size; i++) line[i] = (char)tolower((unsigned char)rest->data[i]);
    if (size && line[size - 1] == '\r') line[size - 1] = 0;
    skip(rest, size + 1);
    return line;
}

static const char *after(const char *line, const char *start) {
    size_t size = strlen(start);
    return strncmp(line, start, size) ? NULL : line + size + strspn(line + size, " \t");
}

static bool take_body(sh_bytes *rest, unsigned long long size, sh_buffer *body) {
    size_t there = size < rest->size ? (size_t)size : rest->size;
    sh_append(body, rest->data, there);
    skip(rest, there);
    return there == size;
}

static int take_chunks(sh_bytes *rest, sh_buffer *body) {
    const char *line;
    for (;;) {
        if (!(line = take_line(rest))) return 0;
        if (!isxdigit((unsigned char)*line)) return -1;
        unsigned long long size = strtoull(line, NULL, 16);
        if (!size) break;
        if (!take_body(rest, size, body) || !(line = take_line(rest))) return 0;
        if (*line) return -1;
    }
    while ((line = take_line(rest)) && *line) continue; // trailers
    return line != NULL;
}

static int take_response(sh_bytes *rest, bool ended, http_response *response) {
    const char *line = take_line(rest), *length = NULL;
    if (!line) return 0;
    const char *code = after(line, "http/1.1 ");
    response->keep_alive = code != NULL;
    if (!code) code = after(line, "http/1.0 ");
    if (!code || *code == '0' || strspn(code, "0123456789") != 3) return -1;
    bool chunked = false;
    while ((line = take_line(rest)) && *line) {
        if (after(line, "content-length:")) length = after(line, "content-length:");
        if (after(line, "transfer-encoding:") && strstr(line, "chunked")) chunked = true;
        if (after(line, "connection:") && strstr(line, "close")) response->keep_alive = false;
    }
    if (!line) return 0;
    response->status = (int)strtol(code, NULL, 10);
    if (response->status < 200 || response->status == 204 || response->status == 304) return 1;
    if (chunked) return take_chunks(rest, &response->body);
    if (length) return isdigit((unsigned char)*length) ? take_body(rest, strtoull(length, NULL, 10), &response->body) : -1;
    response->keep_alive = false;
    take_body(rest, rest->size, &response->body);
    return ended;
}

int http_parse_response(sh_bytes bytes, bool ended, http_response *response) {
    void *mark = sh_mark();
    int whole;
    do {
        response->status = 0;
        response->body.size = 0;
        whole = take_response(&bytes, ended, response);
    } while (whole > 0 && response->status < 200);
    // What follows would be taken for the answer to the next request.
    if (whole <= 0 || bytes.size) response->keep_alive = false;
    sh_release(mark);
    return whole;
}

static int receive(http_client *c) {
    for (c->wire.size = 0;;) {
        ptrdiff_t size = sh_receive(&c->socket, sh_reserve(&c->wire, 16384), 16384);
        if (size < 0) return -1;
        c->wire.size += (size_t)size;
        int whole = http_parse_response((sh_bytes){c->wire.data, c->wire.size}, !size, &c->response);
        bool too_long = c->wire.size > MAX_RESPONSE;
        if (whole > 0 || (!whole && too_long && c->response.status)) return 0;
        if (whole < 0 || too_long) return sh_fail(SH_INVALID_CONFIG, "%s does not answer in HTTP/1.1; check the property \"url\"", c->address.data);
        if (!size) return sh_fail(SH_OUTCOME_UNKNOWN, "%s closed the connection before it had answered", c->address.data);
    }
}

static int exchange(http_client *c, const void *body, size_t size) {
    sh_dial dial = {.address = c->address.data, .tls = c->secure ? &c->tls : NULL, .timeout_ms = c->timeout_ms};
    if (!c->socket.fd && sh_connect(&c->socket, &dial)) return -1;
    c->wire.size = 0;
    sh_append(&c->wire, c->head.data, c->head.size);
    sh_appendf(&c->wire, "Content-Length: %zu\r\n\r\n", size);
    sh_append(&c->wire, body, size);
    // A server may refuse a request without reading all of it.
    bool cut_short = sh_send(&c->socket, c->wire.data, c->wire.size);
    int failed = receive(c);
    if (!failed && cut_short && c->response.status < 300) failed = sh_fail(SH_OUTCOME_UNKNOWN, "%s took only a part of a request", c->address.data);
    if (failed || cut_short || !c->response.keep_alive) sh_close(&c->socket);
    return failed;
}

int http_post(http_client *client, const void *body, size_t size) {
    // The server may have closed an idle connection, which shows only when it is used.
    if (client->socket.fd && !exchange(client, body, size)) return 0;
    return exchange(client, body, size);
}
