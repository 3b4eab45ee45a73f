package userfile_test

import (
	"encoding/json/jsontext"
	"errors"
	"strings"
	"testing"

	"verax/policy/userfile"
)

func TestText(t *testing.T) {
	for _, raw := range []string{"é\n", "\xef\xbb\xbfé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if text, err := userfile.Text([]byte(raw)); err != nil || string(text) != "é\n" {
			t.Errorf("Text(%q) = %q, %v", raw, text, err)
		}
	}
	for raw, want := range map[string]string{
		"a\ncaf\xe9 b":             "line 2: this is not UTF-8",
		"\xef\xbb\xbfa\r\ncaf\xe9": "line 2: this is not UTF-8",
		"a\x00b\x00":               "line 1: there is a NUL",
	} {
		if _, err := userfile.Text([]byte(raw)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("Text(%q): got %v, want %s", raw, err, want)
		}
	}
}

type settings struct {
	TimeoutMs int               `json:"timeoutMs"`
	Env       map[string]string `json:"env"`
	Raw       jsontext.Value    `json:"raw"`
	Rules     []struct {
		Mode *string `json:"mode"`
	} `json:"rules"`
}

func TestDecodeJSON(t *testing.T) {
	var got settings
	err := userfile.DecodeJSON([]byte(`{"timeoutMs":5,"raw":null,"rules":[{"mode":"a"}]}`+"\r\n"), &got)
	if err != nil || got.TimeoutMs != 5 || *got.Rules[0].Mode != "a" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestMistakesNameLineKeyAndCause(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                                `line 1: the file is empty`,
		"null":                               `line 1: null is not`,
		"[]":                                 `line 1: expected an object in { }, but found a list`,
		"{\n// note\n}":                      `line 2: JSON allows no comments`,
		"{}\n# note":                         `line 2: JSON allows no comments`,
		"{}\n{}":                             `line 2: there is more text`,
		"{\"env\":{},\n}":                    `line 1: JSON allows no trailing comma`,
		"{\"rules\":[{},]}":                  `trailing comma`,
		"{\r“env”:{}}":                       `line 2: there is a curly quote`,
		"{'env':{}}":                         `single quote`,
		"{\u00a0}":                           `invisible character (U+00A0)`,
		`{"env":{"a":"C:\Users"}}`:           `key "env.a": this backslash`,
		"{\"env\":{\"a\":\"b\n}}":            `a line break`,
		`{"env":{`:                           `ends too early`,
		"{\"env\":{},\r\n\"env\":{}}":        `line 2, key "env": this key appears twice`,
		`{"timeout_ms":1}`:                   `key "timeout_ms": unknown key; did you mean "timeoutMs"?`,
		`{"other":1}`:                        `the keys here are timeoutMs, env, raw, rules`,
		`{"timeoutMs":"1"}`:                  `expected a whole number, but found text in quotes`,
		`{"timeoutMs":1.5}`:                  `expected a whole number, but found the number 1.5`,
		`{"timeoutMs":99999999999999999999}`: `out of range`,
		`{"env":{"0":null}}`:                 `key "env.0": null is not`,
		"{\"rules\":[{},\nnull]}":            `line 2, key "rules[1]": null is not`,
		"{\"rules\":[{},{\n\"mode\":null}]}": `line 2, key "rules[1].mode": null is not`,
		`{"rules":[{"mode":true}]}`:          `expected text in double quotes, but found true`,
		`{"rules":[{"Mode":"a"}]}`:           `did you mean "mode"?`,
	} {
		err := userfile.DecodeJSON([]byte(text), new(settings))
		if mistake, ok := errors.AsType[*userfile.Mistake](err); !ok || !strings.Contains(mistake.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAt(t *testing.T) {
	text := []byte("\n[\n{\"a\":1},\n{\n\"a\":\n[2]}]")
	for pointer, want := range map[jsontext.Pointer]string{
		"":       `line 2: no 7`,
		"/1/a":   `line 5, key "[1].a": no 7`,
		"/1/a/0": `line 6, key "[1].a[0]": no 7`,
		"/1/b":   `line 4, key "[1].b": no 7`,
	} {
		if got := userfile.At(text, pointer, "no %d", 7).Error(); got != want {
			t.Errorf("%s: got %s, want %s", pointer, got, want)
		}
	}
}
