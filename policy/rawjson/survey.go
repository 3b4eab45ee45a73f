package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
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
	// plain is set if every string is valid and can be copied as it is.
	plain bool
	// objects holds, for each in the order of their opening, where its members are in order, or nothing if they are sorted.
	objects []span
	// order holds the members of each unsorted object in sorted order, and then its end.
	order []place
	open  []member // of the objects that the walker is in
}

// A place is an offset in the text, and how many objects have opened before it.
type place struct{ at, objects int32 }

type span struct{ from, to int32 }

type member struct {
	name []byte
	place
}

func (s *Survey) here() place { return place{int32(s.walker.at), int32(len(s.objects))} }

// NewSurvey takes well-formed text. It refuses repeated names, broken Unicode and deeper nesting.
func NewSurvey(text []byte, maxDepth int) (*Survey, error) {
	if len(text) > math.MaxInt32 {
		return nil, errors.New("the JSON is 2 GiB or more")
	}
	s := &Survey{walker: Walk(text), plain: utf8.Valid(text) && settled(text), open: make([]member, 0, 4)}
	return s, s.value(maxDepth)
}

func (s *Survey) value(depth int) error {
	token := s.walker.Token()
	switch kind := kindOf(token); {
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
	if s.plain {
		return nil
	}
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

// firstLook is the number of members from which an object is searched for repeats
// before its end, so that a million copies of one name are refused and not listed.
const firstLook = 1024

func (s *Survey) object(depth int) error {
	number, outer, inOrder := len(s.objects), len(s.open), true
	s.objects = append(roomFor(s.objects, 1), span{})
	for look := firstLook; s.walker.More(); {
		m := member{place: s.here()}
		quoted := s.walker.Token()
		if err := s.checkText(quoted); err != nil {
			return err
		}
		m.name, _ = Unquote(quoted)
		inOrder = inOrder && (len(s.open) == outer || compareNames(s.open[len(s.open)-1].name, m.name) < 0)
		s.open = append(roomFor(s.open, 1), m)
		if !inOrder && len(s.open)-outer >= look {
			if err := s.sort(s.open[outer:]); err != nil {
				return err
			}
			look = 16 * (len(s.open) - outer)
		}
		if err := s.value(depth); err != nil {
			return err
		}
	}
	s.walker.Token()
	members := s.open[outer:]
	if s.open = s.open[:outer]; inOrder {
		return nil
	}
	if err := s.sort(members); err != nil {
		return err
	}
	from := len(s.order)
	s.order = roomFor(s.order, len(members)+1)
	for _, m := range members {
		s.order = append(s.order, m.place)
	}
	s.order = append(s.order, s.here())
	s.objects[number] = span{int32(from), int32(len(s.order))}
	return nil
}

// sort refuses a name that is repeated.
func (s *Survey) sort(members []member) error {
	slices.SortFunc(members, func(a, b member) int { return compareNames(a.name, b.name) })
	for i, m := range members[1:] {
		if bytes.Equal(m.name, members[i].name) {
			return fmt.Errorf("%w: %.200s", ErrDuplicateName, s.pointer(int(m.at)+1))
		}
	}
	return nil
}

// roomFor doubles a full list, which append would copy five times over as it grew.
func roomFor[T place | span | member](list []T, more int) []T {
	if len(list)+more <= cap(list) {
		return list
	}
	return slices.Grow(list, len(list)+more)
}

// pointer names the token that reaches to an offset.
func (s *Survey) pointer(offset int) jsontext.Pointer {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(s.walker.text), lenient)
	for err := error(nil); err == nil && decoder.InputOffset() < int64(offset); {
		_, err = decoder.ReadToken()
	}
	return decoder.StackPointer()
}
