package pipeline

import (
	"reflect"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
)

func TestOrdersOfANewerHostAreRefused(t *testing.T) {
	for _, verb := range Verbs {
		sent := Order{verb, Arguments{Groups: []int{1}, Offsets: map[string]Offset{"0": "7"}, Force: true}}
		if got, err := readOrder([]byte(jsonOf(sent))); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("sent %+v, and read %+v, %v", sent, got, err)
		}
	}
	for _, body := range []string{`{"verb": "drain"}`, `{"verb": "reset", "dry_run": true}`, `{}`, `{`} {
		if got, err := readOrder([]byte(body)); abi.KindOf(err) != abi.InvalidConfig {
			t.Errorf("read %s as %+v, %v", body, got, err)
		}
	}
}
