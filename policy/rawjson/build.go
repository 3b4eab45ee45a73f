package rawjson

import "encoding/json/jsontext"

// An Object is an object being written: its opening brace and its members so far.
type Object []byte

// Begin starts an object at the end of a buffer.
func Begin(buffer []byte) Object { return append(buffer, '{') }

// Name starts a member, whose value the caller appends.
func (o Object) Name(name string) []byte {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(AppendString(o, name), ':')
}

// Add appends a member whose value is already JSON.
func (o Object) Add(name string, value []byte) Object { return append(o.Name(name), value...) }

// AddString appends a member whose value is text.
func (o Object) AddString(name, text string) Object { return AppendString(o.Name(name), text) }

// End closes the object.
func (o Object) End() []byte { return append(o, '}') }

// Replace copies a well-formed object, with another value wherever it has a name.
func Replace(object []byte, name string, replacement []byte) []byte {
	copied := Begin(make([]byte, 0, len(object)+len(replacement)))
	for each, value := range Members(object) {
		if string(each) == name {
			value = replacement
		}
		copied = copied.Add(string(each), value)
	}
	return copied.End()
}

// AppendString appends text as a JSON string, replacing what is not UTF-8.
func AppendString(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text) // the only error is for what was replaced
	return to
}
