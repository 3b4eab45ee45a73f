package downstream

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/net/http/httpguts"

	"verax/checkpoint/durable"
	"verax/policy/userfile"
)

// maxSecret is below what Linux takes for one variable.
const maxSecret = 64 << 10

// A Value is that of a variable or header: Text, or Prefix and what File holds.
// In JSON it is a string, or an object with "file" and "prefix".
type Value struct {
	Text   string `json:"-"`
	File   string `json:"file"` // as written: relative to the list's directory
	Prefix string `json:"prefix,omitzero"`
}

// fileValue is a Value without its JSON methods.
type fileValue Value

// MarshalJSONTo writes the value in the form that it was read in.
func (v Value) MarshalJSONTo(enc *jsontext.Encoder) error {
	if v.File == "" {
		return json.MarshalEncode(enc, v.Text)
	}
	return json.MarshalEncode(enc, fileValue(v))
}

// UnmarshalJSONFrom takes either form.
func (v *Value) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*v = Value{}
	if dec.PeekKind() != '{' {
		return json.UnmarshalDecode(dec, &v.Text)
	}
	if err := json.UnmarshalDecode(dec, (*fileValue)(v)); err != nil || v.File != "" {
		return err
	}
	return errors.New(`name the file that holds the value, as in {"file": "token.txt"}`)
}

// written is as much of the value as the list itself holds.
func (v Value) written() string { return v.Text + v.Prefix }

func (v Value) path(dir string) string {
	if filepath.IsAbs(v.File) {
		return v.File
	}
	return filepath.Join(dir, v.File)
}

// read gives the whole value. Its error holds none of it.
func (v Value) read(dir string) (string, error) {
	if v.File == "" {
		return v.Text, nil
	}
	path := v.path(dir)
	raw, err := durable.ReadUpTo(vfs.Default, path, maxSecret)
	if err != nil {
		return "", err
	}
	text, err := userfile.Text(raw)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	secret := strings.TrimRight(string(text), "\r\n")
	if strings.TrimSpace(secret) == "" {
		return "", fmt.Errorf("%s is empty; put the secret in it", path)
	}
	return v.Prefix + secret, nil
}

// values reads a command's variables, or the headers for a url.
func (s *Spec) values() (map[string]string, error) {
	key, written := "env", s.Env
	if s.URL != "" {
		key, written = "headers", s.Headers
	}
	values := make(map[string]string, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		value, err := written[name].read(s.dir)
		if err == nil && s.URL != "" && !httpguts.ValidHeaderFieldValue(value) {
			err = fmt.Errorf("%s holds a line break or another control character; a header takes one line", written[name].path(s.dir))
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the secret for %s.%s: %w", key, name, err)
		}
		values[name] = value
	}
	return values, nil
}
