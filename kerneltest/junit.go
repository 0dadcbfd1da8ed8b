package kerneltest

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"

	"github.com/opkit/opkit/attr"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Seconds string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the reports as JUnit XML, with a suite for each backend and
// a test case for each kernel. A backend that ran no case gets a failing one.
func WriteJUnit(w io.Writer, reports ...*Report) error {
	if w == nil || slices.Contains(reports, nil) {
		return fmt.Errorf("%w: the writer or a report is nil", attr.ErrInvalid)
	}
	var document struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	for _, r := range reports {
		document.Suites = append(document.Suites, r.junit())
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func (r *Report) junit() junitSuite {
	suite := junitSuite{Name: r.Backend, Failures: r.Failed, Skipped: r.Skipped}
	for _, result := range r.Results {
		c := junitCase{Class: r.Backend + "." + result.Op, Name: result.variety(), Seconds: fmt.Sprintf("%.3f", result.Elapsed.Seconds())}
		switch result.Status {
		case Failed:
			c.Failure = &junitNote{Message: result.Failure.Fault, Text: result.Failure.String()}
		case Skipped:
			c.Skipped = &junitNote{Message: result.Reason}
		}
		suite.Cases = append(suite.Cases, c)
	}
	if err := r.Err(); err != nil && r.Failed == 0 {
		suite.Cases = append(suite.Cases, junitCase{Class: r.Backend, Name: "runs a case", Seconds: "0", Failure: &junitNote{Message: err.Error()}})
		suite.Failures++
	}
	suite.Tests = len(suite.Cases)
	return suite
}
