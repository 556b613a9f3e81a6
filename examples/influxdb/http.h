// As much of an HTTP/1.1 client as it takes to post to one URL.
#ifndef HTTP_H
#define HTTP_H

#include "sinkhost.h"

typedef struct {
    bool secure;
    const char *address; // HOST:PORT
    const char *host;    // as the URL has it
    const char *path;    // without a final slash
} http_url;

typedef struct {
    int status; // 0 until all headers have come
    bool keep_alive;
    sh_buffer body;
} http_response;

typedef struct {
    sh_buffer address; // with a NUL
    sh_buffer head;    // the request's line and its constant headers
    bool secure;
    sh_tls tls;
    int timeout_ms;

    sh_socket socket;
    sh_buffer wire;
    http_response response; // the last
} http_client;

int http_parse_url(const char *text, http_url *url);
void http_append_escaped(sh_buffer *query, const char *text);
// Returns 1 if the bytes hold a whole response, 0 if not yet, and -1 if they are not HTTP. `ended` says that no more will come.
int http_parse_response(sh_bytes bytes, bool ended, http_response *response);
// May send the body twice, so that must do no harm.
int http_post(http_client *client, const void *body, size_t size);

#endif
