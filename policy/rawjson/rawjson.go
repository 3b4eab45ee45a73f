// Package rawjson takes JSON apart and puts it together without decoding its
// values, so that what passes through keeps its own bytes.
//
// The JSON library checks a text once, in Check. All else here is for text that has
// passed, and so can leap over a long string where the library would read it again.
package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"iter"
	"sync"
)

type checker struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var (
	checkers = sync.Pool{New: func() any { return new(checker) }}
	lenient  = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// Check requires one well-formed value. Whether repeated names or broken Unicode
// matter is for the caller to say. An empty text gives io.EOF.
func Check(text []byte) error {
	c := checkers.Get().(*checker)
	defer func() {
		c.reset(nil)
		checkers.Put(c)
	}()
	c.reset(text)
	if _, err := c.decoder.ReadValue(); err != nil {
		return err
	}
	if _, err := c.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the JSON value")
	}
	return nil
}

func (c *checker) reset(text []byte) {
	c.input = *bytes.NewBuffer(text)
	c.decoder.Reset(&c.input, lenient)
}

// Members gives an object's names, unquoted, and values in order; for another kind, nothing.
// Both may be parts of object.
func Members(object []byte) iter.Seq2[[]byte, jsontext.Value] {
	return func(yield func([]byte, jsontext.Value) bool) {
		w := Walk(object)
		for more := w.Token().Kind() == '{'; more && w.More(); {
			name, _ := Unquote(w.Token())
			more = yield(name, w.Value())
		}
	}
}

// Unquote gives the text of a JSON string, which may be a part of quoted. It is not
// ok if broken Unicode in an escape had to be replaced.
func Unquote(quoted []byte) (text []byte, ok bool) {
	if len(quoted) >= len(`""`) && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], true
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return text, err == nil
}

// String reads a JSON string, and reports whether value is one, of valid Unicode.
func String(value []byte) (string, bool) {
	var room [64]byte
	text, err := jsontext.AppendUnquote(room[:0], value)
	return string(text), err == nil
}
