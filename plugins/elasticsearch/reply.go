package main

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
)

// bulkPath asks for no more of the reply than is read.
const bulkPath = "/_bulk?filter_path=items.*._index,items.*.status,items.*.result,items.*.error,error"

var itemNames = [...]string{create: "create", replace: "index", merge: "update", remove: "delete"}

// The ends of items whose action took effect, as the server spells them.
const (
	created = `","result":"created","status":201}}`
	updated = `","result":"updated","status":200}}`
)

var successes = [...][]string{
	create: {created}, replace: {created, updated}, merge: {created, updated},
	remove: {`","result":"deleted","status":200}}`, `","result":"not_found","status":404}}`},
}

// allSucceeded recognizes the usual reply, for a fraction of what decoding costs in the sandbox.
func allSucceeded(reply []byte, actions []*action, n *names) bool {
	rest := reply
	skip := func(text string) bool {
		found := len(rest) >= len(text) && string(rest[:len(text)]) == text
		if found {
			rest = rest[len(text):]
		}
		return found
	}
	before := `{"items":[{"`
	for _, a := range actions {
		if !skip(before) || !skip(itemNames[a.verb]) || !skip(`":{"_index":"`) {
			return false
		}
		end := slices.IndexFunc(rest, func(b byte) bool { return b == '"' || b == '\\' || b < ' ' })
		if end < 0 {
			return false
		}
		reached := rest[:end]
		if rest, before = rest[end:], `,{"`; !slices.ContainsFunc(successes[a.verb], skip) || n.confirm(a.index, reached) != nil {
			return false
		}
	}
	return string(rest) == "]}"
}

// readItems returns for each action its refusal, or nil if it took effect.
func readItems(reply []byte, actions []*action, n *names) ([]*refusal, error) {
	var decoded struct {
		Items []map[string]struct {
			Index  string `json:"_index"`
			Status int
			Result string
			Error  *cause
		}
	}
	if json.Unmarshal(reply, &decoded) != nil || decoded.Items == nil {
		return nil, abi.Errorf(abi.OutcomeUnknown, "the answer to a bulk request is no bulk reply")
	} else if len(decoded.Items) != len(actions) {
		return nil, abi.Errorf(abi.OutcomeUnknown, "the reply to a bulk request of %d actions has %d items", len(actions), len(decoded.Items))
	}
	refusals := make([]*refusal, len(actions))
	for i, a := range actions {
		switch item := decoded.Items[i][itemNames[a.verb]]; {
		case item.Status == 0:
			return nil, abi.Errorf(abi.OutcomeUnknown, "item %d of a bulk reply has no status of the action %q", i+1, itemNames[a.verb])
		case item.Error != nil:
			refusals[i] = &refusal{status: item.Status, cause: *item.Error}
		case item.Status/100 != 2 && (a.verb != remove || item.Status != http.StatusNotFound || item.Result != "not_found"):
			refusals[i] = &refusal{status: item.Status}
		default:
			if err := n.confirm(a.index, []byte(item.Index)); err != nil {
				return nil, err
			}
		}
	}
	return refusals, nil
}

// storedVersion returns the version that a conflict names, or 0.
func (r *refusal) storedVersion() int64 {
	const before = "current version ["
	// The reason starts with the id, which could hold the same words.
	at := strings.LastIndex(r.Reason, before)
	if at < 0 {
		return 0
	}
	digits, _, _ := strings.Cut(r.Reason[at+len(before):], "]")
	version, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || version > 9e18 { // the server takes none above 9.2e18
		return 0
	}
	return version
}

// blamesDocument reports whether the refusal of one action would spare other documents. The server
// also says 400 about an index that takes none, and setting rows aside would then drain the stream.
func (r *refusal) blamesDocument() bool {
	switch r.Type {
	case "index_closed_exception", "routing_missing_exception", "validation_exception", "invalid_index_name_exception", "document_source_missing_exception":
		return false
	}
	if text := r.Error(); strings.Contains(text, "Limit of total fields") || strings.Contains(text, "] within [_doc] is not allowed") {
		return false
	}
	for _, words := range []string{"no write index", "op_type of create", "data stream", "failed to execute script", "pipeline with id", "routing associated with it"} {
		if r.Type == "illegal_argument_exception" && strings.Contains(r.Reason, words) {
			return false
		}
	}
	return r.status == http.StatusBadRequest
}

// blamesContent reports whether a whole request was refused for something that is in it.
func (r *refusal) blamesContent() bool {
	return r.status == http.StatusRequestEntityTooLarge ||
		r.status == http.StatusBadRequest && (r.Type == "x_content_parse_exception" || r.Type == "json_parse_exception")
}
