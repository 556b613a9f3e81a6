package conformance

import (
	"encoding/xml"
	"strings"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     float64 `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	ClassName string        `xml:"classname,attr"`
	Time      float64       `xml:"time,attr"`
	Failure   *junitOutcome `xml:"failure"`
	Skipped   *junitOutcome `xml:"skipped"`
	Out       string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) add(one junitCase) {
	c.Tests++
	c.Time = float64(int64((c.Time+one.Time)*1000+0.5)) / 1000
	if one.Failure != nil {
		c.Failures++
	} else if one.Skipped != nil {
		c.Skipped++
	}
}

// JUnit returns the results as a suite for each engine. An unproven check is a skipped one.
func (r *Report) JUnit() ([]byte, error) {
	all := junitSuites{Name: r.Manifest.Name}
	for _, result := range r.results {
		name := r.Manifest.Name + "." + result.Engine
		if len(all.Suites) == 0 || all.Suites[len(all.Suites)-1].Name != name {
			all.Suites = append(all.Suites, &junitSuite{Name: name})
		}
		one := junitCase{Name: result.Name, ClassName: name, Time: float64(result.Took.Milliseconds()) / 1000, Out: result.Logs}
		first, _, _ := strings.Cut(result.Detail, "\n")
		switch result.Status {
		case Failed:
			one.Failure = &junitOutcome{first, result.Detail}
		case Unproven:
			one.Skipped = &junitOutcome{"unproven: " + first, result.Detail}
		case Skipped:
			one.Skipped = &junitOutcome{Message: first}
		default:
			one.Out = result.Detail
		}
		suite := all.Suites[len(all.Suites)-1]
		suite.Cases = append(suite.Cases, one)
		suite.add(one)
		all.add(one)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	return append(append([]byte(xml.Header), text...), '\n'), err
}
