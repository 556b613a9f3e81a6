// Appends what the SDK has decoded as JSON, spelled as the host spells it.
#ifndef SHOW_H
#define SHOW_H

#include "sinkhost.h"

// One object a line, as in the test vectors' `rows`.
void show_rows(sh_buffer *out, const sh_batch *batch);
void show_sink(sh_buffer *out, const sh_sink *sink);
void show_epoch(sh_buffer *out, const sh_epoch *epoch);
void show_commit(sh_buffer *out, const sh_commit *commit);
void show_abort(sh_buffer *out, const sh_abort *abort);
void show_base64(sh_buffer *out, sh_bytes bytes);

#endif
