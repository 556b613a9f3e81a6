package main

import (
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestParseJDBC(t *testing.T) {
	for text, want := range map[string]config{
		"shop":                                  {Database: "shop"},
		"/":                                     {},
		"//db.test":                             {Host: "db.test"},
		"//[::1]:6543/a%20b":                    {Host: "::1", Port: "6543", Database: "a b"},
		"//[::1]/?":                             {Host: "::1"},
		"d?user=ann&password=a%26b+c=?":         {Database: "d", User: "ann", Password: "a&b c=?"},
		"?ssl":                                  {SSLMode: "verify-full"},
		"?ssl=false":                            {},
		"?sslmode=Require&ssl=true":             {SSLMode: "require"},
		"?currentSchema=%22A,%22%22b%22,c":      {Schema: `A,"b`},
		"?connectTimeout=5&stringtype=varchar&": {connectTimeout: 5 * time.Second},
		"?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory": {SSLMode: "require"},
	} {
		if got, err := parseJDBC("jdbc:postgresql:" + text); err != nil || *got != want {
			t.Errorf("%s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestBadJDBCURLIsExplainedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"jdbc:mysql://h/d?password=hunter2":        "must start with",
		"jdbc:postgresql://u:hunter2@h/d":          "must look like",
		"jdbc:postgresql://h/d;password=hunter2":   "must look like",
		"jdbc:postgresql://h:hunter2/d":            "port",
		"jdbc:postgresql://a,b/d":                  "several servers",
		"jdbc:postgresql:d?password=hunter2%":      "hex digits",
		"jdbc:postgresql:d?password=x&hunter2":     "number 2",
		"jdbc:postgresql:d?channelBinding=require": "not supported",
		"jdbc:postgresql:d?sslmode=hunter2":        "sslmode must be",
		"jdbc:postgresql:d?sslrootcert=ca.pem":     "ssl.root.cert",
	} {
		if _, err := parseJDBC(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseJDBC(f *testing.F) {
	f.Add("//[::1]:5/d?ssl&currentSchema=%22a", "&x=1")
	f.Add("d?password=", "%")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "s3cr3t"
		if _, err := parseJDBC("jdbc:postgresql:" + before + secret + after); err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("the error quotes the URL: %v", err)
		}
		got, err := parseJDBC("jdbc:postgresql://h:1/" + url.QueryEscape(before) + "?password=" + url.QueryEscape(after))
		if want := (config{Host: "h", Port: "1", Database: before, Password: after}); err != nil || *got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}
