package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestTheDocumentedPolicyIsEnough(t *testing.T) {
	page, err := os.ReadFile("../../docs/connectors/s3.md")
	must(t, err)
	_, policy, _ := strings.Cut(string(page), "```json\n")
	policy, _, _ = strings.Cut(policy, "```")
	p := newPlace(t, "out")
	keys := p.LimitedKeys(t, strings.ReplaceAll(policy, "lake/exports/orders/", strings.TrimPrefix(p.location, "s3://")))

	h := p.host(keys...)
	kept, c := staging(t, h, 1, 1, 1), newCoordinator(t, h)
	h.Sink.Schema = *large(t).Schema()
	w, err := h.NewWriter(abi.Coordinated)
	must(t, err)
	must(t, w.Write(1, large(t)))
	want(t, "uploads", len(p.uploads()), 1)
	must(t, errors.Join(commit(c, 1, kept), commit(c, 1, kept), c.Abort(abi.Abort{Stages: []string{w.Stage()}, Timeline: true})))
	want(t, "files", p.layout(), []string{"1"})
	want(t, "litter", p.litter(), nil)

	_, err = tryStage(newPlace(t, "other").host(keys...), abi.Local, 1, rows(t, 1, 1))
	rig.WantWords(t, fmt.Sprint(err), "AccessDenied")
}
