package sdk

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

type login struct {
	User string `prop:"user"`
}

type headers map[string]string

type settings struct {
	login
	On      bool          `prop:"on"`
	Small   int8          `prop:"small"`
	Port    uint16        `prop:"port"`
	Ratio   float64       `prop:"ratio"`
	Wait    time.Duration `prop:"wait"`
	Free    time.Duration `prop:"free"`
	Headers headers       `prop:"header.*"`
	Kept    string        `prop:"absent"`
	Other   string
}

func decode(config any, properties map[string]string) error {
	return (&Sink{abi.Sink{Properties: properties}}).Decode(config)
}

func TestDecode(t *testing.T) {
	got := settings{Kept: "kept"}
	err := decode(&got, map[string]string{
		"user": "u", "on": "true", "small": "-128", "port": "65535", "ratio": "0.5", "wait": "1500", "free": "1m", "header.A": "b", "Other": "x",
	})
	want := settings{login{"u"}, true, -128, 65535, 0.5, 1500 * time.Millisecond, time.Minute, headers{"A": "b"}, "kept", ""}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDecodeRefuses(t *testing.T) {
	for name, value := range map[string]string{"on": "hunter2", "small": "128", "port": "-1", "ratio": "hunter2", "wait": "5m3"} {
		err := decode(&settings{}, map[string]string{name: value})
		if abi.KindOf(err) != abi.InvalidConfig || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), value) {
			t.Errorf("%s = %s: %v", name, value, err)
		}
	}
	for _, config := range []any{
		nil, settings{}, (*settings)(nil), new(int), &struct{ *login }{},
		&struct {
			A []string `prop:"user"`
		}{},
		&struct {
			A map[string]int `prop:"u*"`
		}{},
	} {
		if decode(config, map[string]string{"user": "u"}) == nil {
			t.Errorf("a %T was accepted", config)
		}
	}
}
