package verify

import (
	"verax/checkpoint"
	"verax/ledger/record"
)

// A RecordChecker makes the header, signature and claim checks on the Decision
// Records of a ledger in another format. It is safe for concurrent use.
type RecordChecker struct{ examiner *Examiner }

// NewRecordChecker checks under key.
func NewRecordChecker(key checkpoint.PublicKey) RecordChecker {
	return RecordChecker{NewExaminer(record.PublicKeys{Record: key})}
}

// Check gives the decision, or nil if it cannot be decoded, and its record hash.
func (c RecordChecker) Check(signed []byte) (*record.Decision, record.Hash, []Problem) {
	e := &entry{Index: Nowhere, Signed: signed}
	switch {
	case !decode(e):
	case e.Envelope.ContentType != record.DecisionType:
		e.fail(RecordHeader, "content type %q, want %q", e.Envelope.ContentType, record.DecisionType)
	default:
		if c.examiner.checkSignature(e); e.keyless {
			e.fail(RecordHeader, "no record key is pinned, and the ledger carries none that can be read")
		}
	}
	return e.Decision, e.hash, e.problems
}

// A Draft is a report in the making, on a ledger in another format.
type Draft struct {
	// Report takes the counts. Finish fills in the conclusions.
	*Report
	found *findings
}

// NewDraft starts a report that has these checks, in this order.
func NewDraft(checks []Name) Draft {
	found := newFindings()
	found.order = checks
	return Draft{&found.report, found}
}

// Fail adds a problem.
func (d Draft) Fail(check Name, format string, args ...any) { d.found.fail(check, format, args...) }

// Say gives a check's conclusion, which stands unless the check has a problem.
func (d Draft) Say(check Name, status Status, format string, args ...any) {
	d.found.say(check, status, format, args...)
}

// SayKeys concludes whose keys were used: those pinned, and those found in the files.
func (d Draft) SayKeys(pinned, found []string) { d.found.sayKeys(pinned, found) }

// Incomplete notes that some record could not be read, so that no check has seen them all.
func (d Draft) Incomplete() { d.found.partial = true }

// Finish gives the report.
func (d Draft) Finish() *Report { return d.found.finish() }
