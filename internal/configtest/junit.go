package configtest

import (
	"encoding/xml"
	"fmt"
	"strings"

	"mcpproxy/config/node"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit gives outcomes as the XML report that CI systems read.
func JUnit(name string, outcomes []Outcome, sources *node.Sources) ([]byte, error) {
	suite := junitSuite{Name: name, Tests: len(outcomes)}
	for _, o := range outcomes {
		c := junitCase{Name: o.Name, Class: o.Pos.File, File: o.Pos.File, Line: o.Pos.Line, Time: fmt.Sprintf("%.4f", o.Took.Seconds())}
		if len(o.Failures) > 0 {
			text := o.Failures.Render(sources)
			headline, _, _ := strings.Cut(text, "\n")
			c.Failure = &junitFailure{headline, text}
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, c)
	}
	report, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, report), err
}
