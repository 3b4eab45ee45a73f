package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// The ways in which well-formed JSON can be unfit to sort.
var (
	ErrDuplicateName = errors.New("a key appears twice")
	ErrTooDeep       = errors.New("nested too deep")
)

// AnyDepth leaves the bound on nesting to Check.
const AnyDepth = math.MaxInt

// A Survey is what has to be known of a value to write it as RFC 8785 does.
type Survey struct {
	// Rounds is set if RFC 8785 spells one of the numbers in another way.
	Rounds bool
	// Overflow is an error that names a number beyond the range of a double, if there is one.
	Overflow error

	walker Walker
	// unsorted holds, by where an object's opening brace ends, where its members begin
	// in sorted order, and then where it ends. Objects that are in order need no entry.
	unsorted map[int][]int
	open     []member // of the objects that the walker is in
}

type member struct {
	name []byte
	at   int
}

// NewSurvey takes well-formed text. It refuses repeated names, broken Unicode and deeper nesting.
func NewSurvey(text []byte, maxDepth int) (*Survey, error) {
	s := &Survey{walker: Walk(text), open: make([]member, 0, 4)}
	return s, s.value(maxDepth)
}

func (s *Survey) value(depth int) error {
	token := s.walker.Token()
	switch kind := token.Kind(); {
	case kind == '"':
		return s.checkText(token)
	case kind == '0':
		s.number(token)
	case kind != '{' && kind != '[':
	case depth == 0:
		return ErrTooDeep
	case kind == '{':
		return s.object(depth - 1)
	default:
		for s.walker.More() {
			if err := s.value(depth - 1); err != nil {
				return err
			}
		}
		s.walker.Token()
	}
	return nil
}

func (s *Survey) checkText(quoted []byte) error {
	valid := utf8.Valid(quoted)
	if valid && !settled(quoted) {
		_, valid = Unquote(quoted)
	}
	if !valid {
		return fmt.Errorf("not valid JSON text at %.200q", s.pointer(s.walker.at))
	}
	return nil
}

func (s *Survey) number(written []byte) {
	var room [32]byte
	spelled, inRange := appendDouble(room[:0], written)
	s.Rounds = s.Rounds || !bytes.Equal(spelled, written)
	if !inRange && s.Overflow == nil {
		s.Overflow = fmt.Errorf("the number at %.200q is too large for JSON readers", s.pointer(s.walker.at))
	}
}

func (s *Survey) object(depth int) error {
	start, outer, inOrder := s.walker.at, len(s.open), true
	for s.walker.More() {
		m := member{at: s.walker.at}
		quoted := s.walker.Token()
		if err := s.checkText(quoted); err != nil {
			return err
		}
		m.name, _ = Unquote(quoted)
		inOrder = inOrder && (len(s.open) == outer || compareNames(s.open[len(s.open)-1].name, m.name) < 0)
		s.open = append(s.open, m)
		if err := s.value(depth); err != nil {
			return err
		}
	}
	s.walker.Token()
	members := s.open[outer:]
	if s.open = s.open[:outer]; inOrder {
		return nil
	}
	slices.SortFunc(members, func(a, b member) int { return compareNames(a.name, b.name) })
	order := make([]int, 0, len(members)+1)
	for i, m := range members {
		if i > 0 && bytes.Equal(m.name, members[i-1].name) {
			return fmt.Errorf("%w: %.200s", ErrDuplicateName, s.pointer(m.at+1))
		}
		order = append(order, m.at)
	}
	if s.unsorted == nil {
		s.unsorted = map[int][]int{}
	}
	s.unsorted[start] = append(order, s.walker.at)
	return nil
}

// pointer names the token that reaches to an offset.
func (s *Survey) pointer(offset int) jsontext.Pointer {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(s.walker.text), lenient)
	for err := error(nil); err == nil && decoder.InputOffset() < int64(offset); {
		_, err = decoder.ReadToken()
	}
	return decoder.StackPointer()
}
