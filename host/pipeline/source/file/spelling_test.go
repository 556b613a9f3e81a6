package file_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

func TestSavedFilesGiveTheRowsOfCleanOnes(t *testing.T) {
	const clean = "id,name,total,day\n1,Zoë,1234.50,2024-02-01\n2,\"a, \"\"b\"\"\",-5.25,2024-12-25\n"
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	dates := func(a, b string) string { return replace("2024-02-01", a, "2024-12-25", b) }
	const german = "id;name;total;day\r\n1;Zoë;1.234,50;01.02.2024\r\n2;a, \"b\";-5,25;25.12.2024\r\n"
	for name, text := range map[string]string{
		"clean": clean, "byte-order mark": "\ufeff" + clean, "CRLF": replace("\n", "\r\n"), "CR": replace("\n", "\r"),
		"no last break": strings.TrimSpace(clean), "gzip": zipped(clean), "two gzip members": zipped(clean[:25]) + zipped(clean[25:]),
		"Windows-1252": encoded(charmap.Windows1252, clean), "UTF-16": encoded(utf16, clean), "UTF-16 in gzip": zipped(encoded(utf16, clean)),
		"UTF-16BE without a mark": encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), clean),
		"German":                  encoded(charmap.Windows1252, german), "sep line": "\ufeffsep=;\r\n" + german,
		"spaces in thousands": strings.Replace(german, "1.234", "1\u00a0234", 1), "commas in thousands": replace("1234.50", `"1,234.50"`),
		"tabs": replace(", ", ", ", ",", "\t"), "space after commas": replace(", ", ", ", ",", ", "),
		"padded title": "Report,,,\n,,,\n" + clean, "bare title": "Sales report\n" + clean, "comments": "# made by a tool, today\n" + clean,
		"details":    "Exported by,Ann\nDate,2024-05-01\n\n" + clean,
		"empty rows": "\n" + replace("\n2", "\n\n  \n,,,\n2") + ",,,\n\n", "empty columns": replace("\n", ",,\n"),
		"only rows end in a comma": replace("01\n", "01,\n", "25\n", "25,\n"), "spaces in the header": replace("id,name,", " id ,name ,"),
		"all quoted": "\"id\",\"name\",\"total\",\"day\"\n\"1\",\"Zoë\",\"1234.50\",\"2024-02-01\"\n\"2\",\"a, \"\"b\"\"\",\"-5.25\",\"2024-12-25\"\n",
		"day first":  dates("01/02/2024", "25/12/2024"), "month first": dates("2/1/2024", "12/25/2024"), "year first": dates("2024/2/1", "2024/12/25"),
		"month names": dates("1-Feb-2024", `"December 25, 2024"`), "typographic minus": replace("-5", "\u22125"), "padded number": replace("-5.25", " -5.25 "),
	} {
		for _, columns := range []string{"", "id int, name, total numeric, day date"} {
			t.Run(name+"/"+columns, func(t *testing.T) {
				newFixture(t, properties{"columns": columns}, "a.csv", text).loads(
					`{"id":1,"name":"Zoë","total":"1234.50","day":"2024-02-01"}`, `{"id":2,"name":"a, \"b\"","total":"-5.25","day":"2024-12-25"}`)
			})
		}
	}
}

func TestSettings(t *testing.T) {
	for name, c := range map[string]struct {
		given properties
		text  string
		want  []string
	}{
		"empty and quoted empty": {properties{"columns": "a, b, n int"}, "a,b,n\n,\"\",\"\"\n x ,\" \", \n", []string{`{"a":null,"b":"","n":null}`, `{"a":" x ","b":" ","n":null}`}},
		"null words":             {properties{"csv.null": `n/a, \N`}, "a,b\nn/a,\"n/a\"\n5,\\N\n", []string{`{"a":null,"b":"n/a"}`, `{"a":5,"b":null}`}},
		"line breaks in a cell":  {nil, "a,b\r\n1,\"x\r\ny\rz\n\"\r\n", []string{`{"a":1,"b":"x\r\ny\rz\n"}`}},
		"kept empty rows":        {properties{"csv.empty_rows": "keep"}, "a,b\n,\n\n1,2\n", []string{`{"a":null,"b":null}`, `{"a":1,"b":2}`}},
		"no header":              {properties{"csv.header": "false"}, "\ufeff1,x\n2,y\n", []string{`{"column_1":1,"column_2":"x"}`, `{"column_1":2,"column_2":"y"}`}},
		"no header, declared":    {properties{"csv.header": "false", "columns": "a, b"}, "1,x", []string{`{"a":"1","b":"x"}`}},
		"years as names":         {properties{"csv.header": "true"}, "land,2023\nfr,1\n", []string{`{"land":"fr","2023":1}`}},
		"nameless index":         {nil, ",a\n0,x\n", []string{`{"column_1":0,"a":"x"}`}},
		"skipped rows":           {properties{"skip_rows": "2"}, "x,y\n\"\na,b\n1,2\n", []string{`{"a":1,"b":2}`}},
		"no quotes":              {properties{"csv.quote": "none", "delimiter": "tab"}, "a\tb\n\"x\" y\t\"\n", []string{`{"a":"\"x\" y","b":"\""}`}},
		"wide delimiter":         {properties{"delimiter": "§"}, "a§b\n©§2\n", []string{`{"a":"©","b":2}`}},
		"ignored":                {properties{"columns": "b int", "ignore_columns": "*"}, "a,B\n1,2\n", []string{`{"b":2}`}},
		"ignored by name":        {properties{"ignore_columns": "the a"}, "The_A,b\n1,2\n", []string{`{"b":2}`}},
		"encoding":               {properties{"encoding": "shift_jis", "delimiter": "|"}, encoded(japanese.ShiftJIS, "a|b\nポ表|2\n"), []string{`{"a":"ポ表","b":2}`}},
		"order":                  {properties{"date.order": "mdy", "date.first_year": "1950"}, "d\n1/2/49\n1/2/50\n", []string{`{"d":"2049-01-02"}`, `{"d":"1950-01-02"}`}},
		"separator":              {properties{"decimal.separator": "comma"}, "a;b\n1.234;1,234\n", []string{`{"a":1234,"b":"1.234"}`}},
		"plain number":           {properties{"columns": "a numeric, b"}, "a,b\n1.234,x\n", []string{`{"a":"1.234","b":"x"}`}},
		"settled by a late row":  {properties{"columns": "a numeric, b"}, "a,b\n1.234,x\n\"2,5\",y\n", []string{`{"a":"1234","b":"x"}`, `{"a":"2.5","b":"y"}`}},
		"zone": {properties{"columns": "t timestamptz", "time.zone": "Europe/Berlin"}, "t\n2024-07-01 2:30 PM\n2024-07-01T12:00:00-01:00\n",
			[]string{`{"t":"2024-07-01T12:30:00.000000Z"}`, `{"t":"2024-07-01T13:00:00.000000Z"}`}},
		"typed spellings": {properties{"columns": "n int, m numeric, ok bool, at time, l int[], d date"}, "n,m,ok,at,l,d\n12.0,(5.20),Yes,12:05 am,\"[1,null]\",2024-01-31 00:00\n",
			[]string{`{"n":12,"m":"-5.20","ok":true,"at":"00:05:00.000000","l":[1,null],"d":"2024-01-31"}`}},
		"JSON": {properties{"columns": "order_id int, day date"}, "\ufeff{\"Order-ID\":1,\"day\":\"01/02/2024\"}\r\n \r\n{\"day\":\"13/02/2024\"}",
			[]string{`{"order_id":1,"day":"2024-02-01"}`, `{"order_id":null,"day":"2024-02-13"}`}},
	} {
		t.Run(name, func(t *testing.T) { newFixture(t, c.given, "a", c.text).loads(c.want...) })
	}
}

func TestWhatCannotBeReadStopsEvenWithDeadLetters(t *testing.T) {
	for name, c := range map[string]struct {
		columns, text string
		want          []string
	}{
		"date":           {"d date", "d\n2024-01-01\n01/02/2024\n", []string{"/a line 3", `"01/02/2024" is 2024-02-01 with the day first and 2024-01-02 with`, "date.order"}},
		"both orders":    {"d date", "d\n13/01/2024\n01/02/2024\n01/13/2024\n", []string{"line 3", "date.order"}},
		"short year":     {"d date", "d\n31-Jan-24\n", []string{"line 2", "date.first_year"}},
		"comma":          {"n int, b", "n;b\n1,200;x\n", []string{"line 2", `"1,200"`, "decimal.separator"}},
		"quoted comma":   {"n int, b", "n,b\n\"1,200\",x\n", []string{"line 2", `"1,200"`, "decimal.separator"}},
		"point":          {"n numeric, b", "n;b\n1.234;x\n", []string{"line 2", `"1.234"`, "decimal.separator"}},
		"no header":      {"", "1,x\n2,y\n", []string{"line 1", "csv.header"}},
		"two delimiters": {"", "a,b;c\nx,y;z\n", []string{"csv.delimiter"}},
		"name twice":     {"", "a,a\n1,2\n", []string{`"a" twice`}},
		"unknown column": {"id int, name", "id,name,names\n1,x,y\n", []string{`"names"`, `nearest is "name"`, "ignore_columns"}},
		"missing column": {"id int, name", "id\n1\n", []string{`"name"`, "not in the header"}},
		"open quote":     {"", "a,b\n1,x\n2,\"y\n3,z\n", []string{"line 3", "never closes"}},
		"huge record":    {"a", "a\n" + strings.Repeat("x", 16<<20+1), []string{"line 2", "16 MiB"}},
		"other script":   {"", encoded(charmap.Windows1251, "a,b\n1,Привет\n"), []string{"line 2", `"encoding"`}},
		"cut gzip":       {"", zipped("a,b\n1,x\n2,y\n")[:30], []string{"ends too soon"}},
		"workbook":       {"", "PK\x03\x04....", []string{"save it as CSV"}},
		"JSON array":     {"", "[\n {\"a\":1}\n]\n", []string{"one object a line"}},
		"indented JSON":  {"", "{\n \"a\": 1\n}\n", []string{"one object a line"}},
		"no JSON at all": {"", "{\"a\":}\n", []string{"line 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, properties{"columns": c.columns}, "a", c.text)
			f.DeadLetters = true
			f.fails(c.want...)
			f.got()
		})
	}
}

func TestBadRecordsAreRejectedWithTheirLine(t *testing.T) {
	f := newFixture(t, properties{"columns": "id int, note, day date"}, "a.csv", "id,note,day\n1,\"é\n\",13/01/2024\n"+
		"x,a,\n3\n4,a,b,\n5,\"a\"b,\n6,\xe9,\nid,note,day\n1.2E+3,a,\n9,a,01/14/2024\n10,a,2023-02-29\n11,ok,\n",
		"b.json", "{\"id\":1,\"other\":2}\n{\"id\":\n{\"id\":12}\n")
	f.fails("a.csv line 4", `column "id": "x" is not a value of type int32`)
	f.DeadLetters = true
	f.loads(`Reject a.csv line 4: column "id"`, "Reject a.csv line 5: it has 1 cells", "Reject a.csv line 6: it has 4 cells",
		"Reject a.csv line 7: text follows", "Reject a.csv line 8: it is not UTF-8", "Reject a.csv line 9: it repeats the header",
		`Reject a.csv line 10: column "id"`, `Reject a.csv line 11: column "day": "01/14/2024" can only`, `Reject a.csv line 12: column "day"`, `{"id":1,`, `{"id":11,`,
		`Reject b.json line 1: column "other"`, "Reject b.json line 2", `{"id":12,`)
	f.loads()
}

func TestARowIsNeverTakenForATitle(t *testing.T) {
	for _, text := range []string{"name\nSmith, Ann\nDoe, Jo\n", "a,b\nx,y,z\nu,v,w\n", "amount\n1,5\n2,5\n", "a,,\nx,y,z\nu,v,w\n"} {
		newFixture(t, nil, "a.csv", text).fails("a.csv line 2", "cells")
	}
}

func TestTimesThatTheClocksSkipOrRepeatAreRejected(t *testing.T) {
	f := newFixture(t, properties{"columns": "t timestamptz", "time.zone": "Europe/Berlin"}, "a", "t\n2024-03-31 02:30\n2024-10-27 02:30\n2024-10-27 03:00\n")
	f.DeadLetters = true
	f.loads("Reject a line 2", "Reject a line 3", `{"t":"2024-10-27T02:00:00.000000Z"}`)
}

func TestBadProperties(t *testing.T) {
	for name, value := range (properties{"columns": "a intt", "csv.delimiter": "ab", "encoding": "klingon", "time.zone": "../x"}) {
		newFixture(t, properties{name: value}, "a", "a\n1\n").fails(`source property "` + name + `"`)
	}
}
