package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"hash"
	"sync"

	"verax/policy/rawjson"
)

// MaxDepth is how deeply arguments may nest.
const MaxDepth = 64

// The ways in which arguments can be unfit to judge.
var (
	ErrDuplicateKey = rawjson.ErrDuplicateName
	ErrTooDeep      = fmt.Errorf("nested more than %d levels deep", MaxDepth)
)

// Arguments are one JSON value in the forms that a call needs.
type Arguments struct {
	// Line is what the tool is sent: the caller's own text and order, on one line.
	Line []byte
	// Exact is what is kept, shown to an operator and hashed as the exact hash.
	Exact []byte
	// canonical is the RFC 8785 form, which the Decision Record's hashes want.
	canonical []byte
}

// ParseArguments accepts JSON that every reader understands in the same way.
func ParseArguments(text []byte) (Arguments, error) {
	if err := rawjson.Check(text); err != nil {
		return Arguments{}, errors.New("not valid JSON")
	}
	return ArgumentsOf(text)
}

// ArgumentsOf is ParseArguments for text that is known to be well-formed.
func ArgumentsOf(text []byte) (Arguments, error) {
	survey, err := rawjson.NewSurvey(text, MaxDepth)
	switch {
	case errors.Is(err, rawjson.ErrTooDeep):
		return Arguments{}, ErrTooDeep
	case err != nil:
		return Arguments{}, err
	case survey.Overflow != nil:
		return Arguments{}, survey.Overflow
	}
	a := Arguments{Line: text, Exact: survey.Exact()}
	if a.canonical = a.Exact; survey.Rounds {
		a.canonical = survey.Canonical()
	}
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		a.Line, err = jsontext.AppendFormat(nil, text, jsontext.PreserveRawStrings(true))
	}
	return a, err
}

// Unparsed stands in for text that ParseArguments refused, so that the refusal
// has something to bind: that text as one JSON string.
func Unparsed(text []byte) Arguments {
	// The only error is for bad UTF-8, which has then been replaced.
	quoted, _ := jsontext.AppendQuote(nil, text)
	return Arguments{quoted, quoted, quoted}
}

// CallHashes bind a tool's name to its arguments.
type CallHashes struct {
	Request Hash // of {name, arguments} in RFC 8785 form
	Effect  Hash // of {tool, arguments} in RFC 8785 form
	Exact   Hash // of the arguments alone, with numbers as written
}

// worthACore is the size from which hashing takes longer than waking another thread.
const worthACore = 128 << 10

// Hashes gives the hashes of a call to tool with these arguments.
func (a Arguments) Hashes(tool string) CallHashes {
	var hashes CallHashes
	var beside sync.WaitGroup
	if len(a.Exact) < worthACore {
		hashes.Exact = Sum(a.Exact)
	} else {
		beside.Go(func() { hashes.Exact = Sum(a.Exact) })
	}
	// Both objects begin with the arguments, so those are hashed once.
	request := sha256.New()
	request.Write([]byte(`{"arguments":`))
	request.Write(a.canonical)
	effect, _ := request.(hash.Cloner).Clone() // SHA-256 can always be cloned

	name, _ := jsontext.AppendQuote(nil, tool)
	request.Write(append(append([]byte(`,"name":`), name...), '}'))
	request.Sum(hashes.Request[:0])
	effect.Write(append(append([]byte(`,"tool":`), name...), '}'))
	effect.Sum(hashes.Effect[:0])
	beside.Wait()
	return hashes
}
