package verify

import "verax/ledger/record"

// Inputs checks only the context and arguments that lie beside a decoded entry.
func Inputs(stored record.Stored, decoded record.Entry) []Problem {
	e := entry{Stored: stored, Entry: decoded}
	checkInputs(&e)
	return e.problems
}

// checkInputs follows the hashes from a decision to its context, and on to its arguments.
func checkInputs(e *entry) {
	if e.Decision == nil {
		if len(e.Context) > 0 {
			e.fail(InputsBinding, "a context lies beside an entry that is no decision")
		}
		if len(e.Arguments) > 0 {
			e.fail(ArgumentsBinding, "arguments lie beside an entry that is no decision")
		}
		return
	}
	if len(e.Context) == 0 {
		e.fail(InputsBinding, "its context is missing")
		return
	}
	if record.Sum(e.Context) != e.Decision.InputsHash {
		e.fail(InputsBinding, "the context beside it is not the one that its inputsHash names")
		return
	}
	context, err := record.ParseContext(e.Context)
	if err != nil {
		e.fail(InputsBinding, "its context cannot be read: %v", err)
		return
	}
	e.context = context
	switch present := len(e.Arguments) > 0; {
	case context.ArgumentsKept && !present && !e.withheld:
		e.fail(ArgumentsBinding, "its arguments were kept, and are missing")
	case !context.ArgumentsKept && present:
		e.fail(ArgumentsBinding, "arguments lie beside it, and its context says that none were kept")
	case present:
		checkArguments(e, context.ArgumentsHash)
	}
}

// checkArguments never quotes the arguments: a report goes to people who may not see them.
func checkArguments(e *entry, exact record.Hash) {
	if record.Sum(e.Arguments) != exact {
		e.fail(ArgumentsBinding, "the arguments beside it are not those that its context names")
		return
	}
	arguments, err := record.ParseArguments(e.Arguments)
	if err != nil {
		e.fail(ArgumentsBinding, "its kept arguments are not strict JSON")
		return
	}
	switch hashes, d := arguments.Hashes(e.Decision.Tool), e.Decision; {
	case hashes.Exact != exact:
		e.fail(ArgumentsBinding, "its kept arguments are not in the exact form")
	case hashes.Request != d.RequestHash:
		e.fail(ArgumentsBinding, "its tool and kept arguments do not give its requestHash")
	case d.Verdict == record.Allow && hashes.Effect != d.EffectHash:
		e.fail(ArgumentsBinding, "its tool and kept arguments do not give its effectHash")
	}
}
