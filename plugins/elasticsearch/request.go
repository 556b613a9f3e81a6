package main

import (
	"strconv"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi/encode"
)

// putFields replaces whole fields. An update's own "doc" would merge a nested object with the old one.
const putFields = `{"script":{"source":"ctx._source.putAll(params.doc)","params":{"doc":`

// appendActions appends the body of a bulk request. No value can end its line, since all are JSON.
func appendActions(dst []byte, actions []*action, version int64, retryOnConflict int) []byte {
	versioned := `":{"version_type":"external","version":` + strconv.FormatInt(version, 10) + `,"_id":`
	update := `{"update":{"retry_on_conflict":` + strconv.Itoa(retryOnConflict) + `,"_id":`
	starts := [...]string{create: `{"create":{"_id":`, replace: `{"index` + versioned, merge: update, remove: `{"delete` + versioned}
	for _, a := range actions {
		dst = encode.AppendJSONString(append(dst, starts[a.verb]...), a.id)
		dst = encode.AppendJSONString(append(dst, `,"_index":`...), a.index)
		if a.routing != "" {
			dst = encode.AppendJSONString(append(dst, `,"routing":`...), a.routing)
		}
		dst = append(dst, "}}\n"...)
		switch a.verb {
		case create, replace:
			dst = append(append(dst, a.document...), '\n')
		case merge:
			dst = append(append(append(dst, putFields...), a.document...), `}},"scripted_upsert":true,"upsert":{}}`+"\n"...)
		}
	}
	return dst
}

// size is about the bytes that an action takes in a request.
func (a *action) size() int { return 100 + len(a.id) + len(a.index) + len(a.routing) + len(a.document) }

// versions numbers requests. The server keeps the write with the highest version, so a request that was
// given up, by this writer or an earlier one, cannot undo a later one when it arrives after all.
//
// A wrong clock loses nothing: a write that meets a higher version is sent again with one above that.
type versions struct {
	mu   sync.Mutex
	last int64
}

func (v *versions) next() int64 { return v.raise(time.Now().UnixMicro()) }

// raise returns a new version of at least floor.
func (v *versions) raise(floor int64) int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.last = max(v.last+1, floor)
	return v.last
}
