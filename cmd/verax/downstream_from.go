package main

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"verax/body/downstream"
	"verax/policy/rawjson"
	"verax/policy/userfile"
)

// A clientEntry is a server as MCP clients list it.
type clientEntry struct {
	Type      string                    `json:"type"`
	Disabled  bool                      `json:"disabled"`
	Command   string                    `json:"command"`
	Args      []string                  `json:"args"`
	Cwd       string                    `json:"cwd"`
	Env       map[string]jsontext.Value `json:"env"`
	EnvFile   string                    `json:"envFile"`
	URL       string                    `json:"url"`
	ServerURL string                    `json:"serverUrl"`
	Headers   map[string]jsontext.Value `json:"headers"`

	Rest map[string]jsontext.Value `json:",embed"`
}

// An imported is what a client's file gave.
type imported struct {
	servers []downstream.Spec
	// skipped has a line for each entry that cannot be served, and notes one for what else is not as written.
	skipped, notes []string
}

// importServers reads one entry of a client's file, or all of them. own is the body's endpoint.
func importServers(path, only, own string) (got imported, err error) {
	entries, err := readClientFile(path)
	if err != nil {
		return got, fmt.Errorf("%s: %w", path, err)
	}
	names := slices.Sorted(maps.Keys(entries))
	if only != "" && entries[only] == nil {
		return got, fmt.Errorf("%s has no server named %q; it has: %s", path, only, strings.Join(names, ", "))
	} else if only != "" {
		names = []string{only}
	}
	for _, name := range names {
		spec, unused, err := importEntry(downstream.PrefixFor(name), entries[name])
		if err == nil && spec.URL == own {
			err = errors.New("it is this gateway itself")
		} else if err == nil && slices.ContainsFunc(got.servers, func(s downstream.Spec) bool { return s.Prefix == spec.Prefix }) {
			err = fmt.Errorf("another entry has taken the prefix %q; rename one of them", spec.Prefix)
		}
		if err != nil {
			got.skipped = append(got.skipped, fmt.Sprintf("%q cannot be served: %v", name, err))
			continue
		}
		got.servers = append(got.servers, spec)
		if spec.Prefix != name {
			got.notes = append(got.notes, fmt.Sprintf("%q cannot be a prefix, so that server is named %s", name, spec.Prefix))
		}
		if len(unused) > 0 {
			got.notes = append(got.notes, fmt.Sprintf("these settings of %q are its client's, and are not carried over: %s", name, strings.Join(unused, ", ")))
		}
	}
	return got, nil
}

func readClientFile(path string) (map[string]jsontext.Value, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	text, err := userfile.Text(raw)
	if err != nil {
		return nil, err
	}
	// VS Code allows comments and trailing commas. Text that is still broken is explained below.
	if standard, err := hujson.Standardize(append(slices.Clone(text), '\n')); err == nil {
		text = standard
	}
	var file struct {
		MCPServers map[string]jsontext.Value `json:"mcpServers"`
		Servers    map[string]jsontext.Value `json:"servers"`
		Rest       map[string]jsontext.Value `json:",embed"`
	}
	switch err := userfile.DecodeJSON(text, &file); {
	case err != nil:
		return nil, err
	case len(file.MCPServers) > 0 && len(file.Servers) > 0:
		return nil, errors.New(`it has both "mcpServers" and "servers"; keep the one that its client reads`)
	case len(file.MCPServers) > 0:
		return file.MCPServers, nil
	case len(file.Servers) > 0:
		return file.Servers, nil
	}
	return nil, errors.New(`it lists no server under "mcpServers" or "servers"`)
}

var clientVariable = regexp.MustCompile(`\$\{[^}]*\}`)

func importEntry(prefix string, written jsontext.Value) (spec downstream.Spec, unused []string, err error) {
	var e clientEntry
	if err := json.Unmarshal(written, &e); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok { // whose text may repeat a secret
			err = fmt.Errorf("the value at %q is of the wrong type", "."+wrong.JSONPointer)
		}
		return spec, nil, err
	}
	spec = downstream.Spec{Prefix: prefix, Command: e.Command, Cwd: e.Cwd, URL: cmp.Or(e.URL, e.ServerURL)}
	spec.Args = append(spec.Args, e.Args...) // nil if empty
	var envErr, headersErr error
	spec.Env, envErr = literals(e.Env)
	spec.Headers, headersErr = literals(e.Headers)
	used, _ := json.Marshal(spec) // it was read from JSON
	switch {
	case e.Disabled:
		err = errors.New("it is disabled")
	case !slices.Contains([]string{"", "stdio", "http", "streamable-http", "streamableHttp"}, e.Type):
		err = fmt.Errorf("its type is %q, and Verax speaks stdio and Streamable HTTP", e.Type)
	case e.EnvFile != "":
		err = errors.New(`it has an "envFile"; add it by its command, with --env-file for each variable`)
	case clientVariable.Match(used):
		err = errors.New("it has a ${…} that only its client can fill in; add it by its command or --url, with --env-file or --header-file")
	default:
		err = cmp.Or(envErr, headersErr, downstream.Check(spec))
	}
	return spec, slices.Sorted(maps.Keys(e.Rest)), err
}

// literals takes a number or a boolean as it is written, as clients do.
func literals(written map[string]jsontext.Value) (map[string]downstream.Value, error) {
	if len(written) == 0 {
		return nil, nil
	}
	values := map[string]downstream.Value{}
	for name, value := range written {
		text, isText := rawjson.String(value)
		if !isText && !strings.ContainsRune("0tf", rune(value.Kind())) {
			return nil, fmt.Errorf("the value of %q is not text", name)
		} else if !isText {
			text = string(value)
		}
		values[name] = downstream.Value{Text: text}
	}
	return values, nil
}
