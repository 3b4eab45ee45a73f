package verify

// A tally counts what was examined, and concludes the checks that keep no state.
type tally struct {
	kept, keyless int64
	withheld      bool
}

func (t *tally) see(e *entry, f *findings) {
	f.report.Entries++
	f.partial = f.partial || !e.decoded()
	if e.keyless {
		t.keyless++
	}
	if e.Decision != nil {
		f.report.Decisions++
	}
	if e.Effects != nil {
		f.report.Effects += int64(len(e.Effects.Rows))
	}
	if len(e.Arguments) > 0 {
		t.kept++
	}
}

func (t *tally) conclude(f *findings) {
	entries, decisions := count(f.report.Entries, "entry", "entries"), count(f.report.Decisions, "decision", "decisions")
	f.say(Storage, OK, "%s read", entries)
	f.say(RecordHeader, OK, "every envelope has the one permitted form")
	f.say(RecordSignature, OK, "%s verified", count(f.report.Entries, "signature", "signatures"))
	if t.keyless > 0 {
		f.say(RecordSignature, NotChecked, "no key is known for %d of %s", t.keyless, entries)
	}
	f.say(RecordClaims, OK, "every payload keeps the rules of its kind")
	f.say(InputsBinding, OK, "each decision is bound to its context")
	f.say(ArgumentsBinding, OK, "arguments are kept for %d of %s, and give the signed hashes", t.kept, decisions)
	if t.withheld {
		f.say(ArgumentsBinding, NotChecked, "the arguments were left out of this export, and only their hashes are signed")
	} else if f.failures[InputsBinding] > 0 {
		f.say(ArgumentsBinding, NotChecked, "nothing wrong where the context is bound, but some contexts are not")
	}
}
