package userfile

import (
	"bytes"
	"encoding"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const whitespace = " \t\r\n"

var errNull = errors.New("null is not a value here; give a value or leave it out")

// DecodeJSON fills into from text, which Text has returned. It refuses unknown
// and repeated keys, wrong types, and null for anything but a jsontext.Value.
// Its error is a *Mistake.
func DecodeJSON(text []byte, into any) error {
	if mistake := checkSyntax(text); mistake != nil {
		return mistake
	}
	err := json.Unmarshal(text, into, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(refuseNull)))
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return At(text, wrong.JSONPointer, "%s", valueProblem(wrong))
	}
	return At(text, "", "%v", err)
}

// refuseNull keeps a null from quietly standing for "not set".
func refuseNull(dec *jsontext.Decoder, into any) error {
	if _, raw := into.(*jsontext.Value); !raw && dec.PeekKind() == 'n' {
		return errNull
	}
	return errors.ErrUnsupported // decode as usual
}

func checkSyntax(text []byte) *Mistake {
	if len(bytes.Trim(text, whitespace)) == 0 {
		return &Mistake{Line: 1, Problem: "the file is empty; it must hold JSON"}
	}
	dec := jsontext.NewDecoder(bytes.NewReader(text))
	_, err := dec.ReadValue()
	if err == nil {
		rest := bytes.TrimLeft(text[dec.InputOffset():], whitespace)
		if len(rest) == 0 {
			return nil
		}
		problem := strayProblem(rest)
		if problem == "" {
			problem = "there is more text after the last closing bracket; remove it"
		}
		return &Mistake{Line: lineAt(text, int64(len(text)-len(rest))), Problem: problem}
	}
	broken, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return At(text, "", "%v", err)
	}
	problem, offset := syntaxProblem(text[broken.ByteOffset:], broken.Err), broken.ByteOffset
	if comma := trailingComma(text, offset); comma >= 0 {
		problem, offset = "JSON allows no trailing comma before a closing bracket; remove it", comma
	}
	mistake := At(text, broken.JSONPointer, "%s", problem)
	mistake.Line = lineAt(text, offset)
	return mistake
}

// trailingComma returns the offset of one at or just before offset, or -1.
func trailingComma(text []byte, offset int64) int64 {
	comma := bytes.LastIndexByte(text[:min(offset+1, int64(len(text)))], ',')
	next := bytes.TrimLeft(text[comma+1:], whitespace)
	if !startsWith(next, "]}") || int64(len(text)-len(next)) < offset {
		return -1
	}
	return int64(comma)
}

func syntaxProblem(rest []byte, err error) string {
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return "this key appears twice; keep one"
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "the file ends too early; a closing quote or bracket is missing"
	case startsWith(rest, `\`):
		return `this backslash starts no JSON escape; write a backslash as \\`
	case startsWith(rest, "\r\n\t"):
		return `a line break or tab is inside quotes; close the quotes, or write \n or \t`
	}
	if problem := strayProblem(rest); problem != "" {
		return problem
	}
	return "this is not valid JSON: " + err.Error()
}

// strayProblem names what editors and other formats leave in JSON, if rest starts with it.
func strayProblem(rest []byte) string {
	first, _ := utf8.DecodeRune(rest)
	switch {
	case startsWith(rest, "/#"):
		return "JSON allows no comments; remove this one"
	case startsWith(rest, "“”„‘’"):
		return `there is a curly quote; use straight double quotes (")`
	case first == '\'':
		return `there is a single quote; use straight double quotes (")`
	case unicode.In(first, unicode.Zs, unicode.Cf):
		return fmt.Sprintf("there is an invisible character (%U); replace it with a plain space", first)
	}
	return ""
}

func startsWith(text []byte, anyOf string) bool {
	first, _ := utf8.DecodeRune(text)
	return strings.ContainsRune(anyOf, first)
}

func valueProblem(err *json.SemanticError) string {
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return unknownKeyProblem(err.JSONPointer.LastToken(), keysOf(err.GoType))
	case errors.Is(err, strconv.ErrRange):
		return "this number is out of range"
	case err.Err != nil && !errors.Is(err, strconv.ErrSyntax) && (err.JSONKind == 0 || err.JSONKind == '"'):
		return err.Err.Error() // from refuseNull, or from the value's own parser
	}
	return fmt.Sprintf("expected %s, but found %s", wanted(err.GoType), found(err))
}

func unknownKeyProblem(key string, known []string) string {
	bare := strings.NewReplacer("_", "", "-", "", " ", "").Replace
	for _, name := range known {
		if strings.EqualFold(bare(name), bare(key)) {
			return fmt.Sprintf("unknown key; did you mean %q?", name)
		}
	}
	return "unknown key; the keys here are " + strings.Join(known, ", ")
}

func keysOf(t reflect.Type) []string {
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			keys = append(keys, name)
		}
	}
	return keys
}

func wanted(t reflect.Type) string {
	if t == nil {
		return "another kind of value"
	}
	zero, kind := reflect.Zero(t), t.Kind()
	switch {
	case kind == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "text in double quotes"
	case kind == reflect.Bool:
		return "true or false"
	case zero.CanInt():
		return "a whole number"
	case zero.CanUint():
		return "a whole number, 0 or more"
	case zero.CanFloat():
		return "a number"
	case kind == reflect.Slice || kind == reflect.Array:
		return "a list in [ ]"
	}
	return "an object in { }"
}

func found(err *json.SemanticError) string {
	switch err.JSONKind {
	case '"':
		return "text in quotes"
	case '[':
		return "a list"
	case '{':
		return "an object"
	case '0':
		return strings.TrimSpace("the number " + string(err.JSONValue))
	}
	return err.JSONKind.String()
}
