package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestRefusedAtTheStart(t *testing.T) {
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer page.Close()
	validate := func(columns string, set ...string) error {
		properties := rig.With(map[string]string{"url": page.URL, "index": "i"}, set...)
		return sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns(columns), Properties: properties}).Validate()
	}
	for set, words := range map[string]string{
		"url=localhost:9200":                       "http://",
		"url=http://localhost:1,localhost:2":       "one http",
		"url=http://me:hunter2@localhost:1":        "login",
		"url=http://me:hunter2%zz@localhost:1":     "http://",
		"username=me":                              "go together",
		"username=a:b password=hunter2":            "colon",
		"api_key=hunter2 username=a password=b":    "either",
		"api_key=id:hunter2":                       "encoded",
		"index=":                                   "one of",
		"index_column=v":                           "one of",
		"index=<logs-{now/d}>":                     "date math",
		"index=logs-*":                             "pattern",
		"index_pattern=a*":                         "goes with",
		"index= index_column=v index_pattern=*":    "one *",
		"index= index_column=v index_pattern=a":    "one *",
		"index= index_column=v index_pattern=a*b*": "one *",
		"index= index_column=w":                    `no column "w"`,
		"routing_column=id":                        "varchar",
	} {
		err := validate(idAndV, strings.Fields(set)...)
		if suite.WantError(t, err, abi.InvalidConfig, words); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
	suite.WantError(t, validate("a int32 key, b int32 key"), abi.InvalidConfig, "delimiter")
	suite.WantError(t, validate("a int32 key, b int32 key", `delimiter=\`), abi.InvalidConfig, "backslash")
	suite.WantError(t, validate("a interval key"), abi.InvalidConfig, `"a"`, "interval")
	suite.WantError(t, validate("a int32", "keep_other_fields=true"), abi.InvalidConfig, "needs a key")
	suite.WantError(t, validate("a int32 key, _id varchar"), abi.TargetMismatch, `"_id"`, "metadata")
	suite.WantError(t, validate(idAndV), abi.TargetMismatch, "does not answer as")
}
