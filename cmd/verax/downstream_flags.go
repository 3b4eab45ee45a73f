package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/downstream"
)

type addFlags struct {
	url, from, cwd, trust, bearerFile   string
	env, envFiles, headers, headerFiles []string
	allow, scopes                       []string
	command                             []string // what follows "--"
}

func (f *addFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "the server's Streamable HTTP endpoint")
	flags.StringVar(&f.from, "from", "", "take servers from a client's `file` of mcpServers, or VS Code's of servers")
	flags.StringSliceVar(&f.allow, "allow", nil, "`tools` that run unasked, with commas between them; * stands for any text")
	flags.StringArrayVar(&f.scopes, "scope", []string{body.ReadScope}, "the `scopes` that a held call requires")
	flags.StringVar(&f.cwd, "cwd", "", "the `directory` that the command runs in")
	flags.StringVar(&f.trust, "trust", "", "same-user runs the command unconfined, able to read the body's keys")
	flags.StringArrayVar(&f.env, "env", nil, "a variable for the command, as `NAME=VALUE`")
	flags.StringArrayVar(&f.envFiles, "env-file", nil, "a variable whose value is in a file, as `NAME=PATH`")
	flags.StringArrayVar(&f.headers, "header", nil, "a header for the url, as `NAME=VALUE`")
	flags.StringArrayVar(&f.headerFiles, "header-file", nil, "a header whose value is in a file, as `NAME=PATH`")
	flags.StringVar(&f.bearerFile, "bearer-file", "", "send the token in this `file` as \"Authorization: Bearer\"")
}

func (f *addFlags) read(name string) (err error) {
	ways := slices.DeleteFunc([]bool{len(f.command) > 0, f.url != "", f.from != ""}, func(given bool) bool { return !given })
	switch {
	case len(ways) != 1:
		return errors.New("name the server in one way: -- COMMAND, --url URL or --from FILE")
	case f.from == "" && name == "":
		return errors.New(`give the server a NAME, such as "fs"; it becomes the prefix of its tools`)
	case f.from != "" && (f.cwd != "" || f.bearerFile != "" || len(slices.Concat(f.env, f.envFiles, f.headers, f.headerFiles)) > 0):
		return errors.New("--from takes directories, variables and headers from its file; leave out the flags for those")
	case f.trust != "" && f.trust != "same-user":
		return errors.New("the only value of --trust is same-user")
	}
	f.scopes, err = readScopes(f.scopes, 1)
	return err
}

func (f *addFlags) spec(name string) (spec downstream.Spec, err error) {
	spec = downstream.Spec{Prefix: name, URL: f.url, Cwd: f.cwd, Trust: f.trust}
	if len(f.command) > 0 {
		spec.Command, spec.Args = f.command[0], append(spec.Args, f.command[1:]...)
	}
	if spec.Env, err = namedValues("--env", f.env, f.envFiles); err != nil {
		return spec, err
	}
	headerFiles := f.headerFiles
	if f.bearerFile != "" {
		headerFiles = append(headerFiles, "Authorization="+f.bearerFile)
	}
	if spec.Headers, err = namedValues("--header", f.headers, headerFiles); err == nil && f.bearerFile != "" {
		spec.Headers["Authorization"] = downstream.Value{File: spec.Headers["Authorization"].File, Prefix: "Bearer "}
	}
	return spec, err
}

// namedValues repeats no argument that lacks its "=", which may be a secret.
func namedValues(flag string, literals, files []string) (values map[string]downstream.Value, err error) {
	for i, pair := range slices.Concat(literals, files) {
		name, text, found := strings.Cut(pair, "=")
		value := downstream.Value{Text: text}
		if _, twice := values[name]; twice {
			return nil, fmt.Errorf("%q is given twice; keep one", name)
		} else if !found || i >= len(literals) && text == "" {
			return nil, fmt.Errorf("write %[1]s NAME=VALUE, and %[1]s-file NAME=PATH", flag)
		} else if i >= len(literals) {
			value = downstream.Value{}
			if value.File, err = absolute(text); err != nil {
				return nil, err
			}
		}
		if values == nil {
			values = map[string]downstream.Value{}
		}
		values[name] = value
	}
	return values, nil
}

// absolute also reads the ~ that a shell leaves alone after "NAME=".
func absolute(path string) (string, error) {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return filepath.Abs(path)
}

// anchor makes relative paths mean to the body what they mean here, wherever it was started.
func anchor(spec *downstream.Spec) (err error) {
	isRelative := func(word string) bool {
		word = word[strings.LastIndex(word, "=")+1:]
		_, err := os.Stat(word)
		return !filepath.IsAbs(word) && (err == nil || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../"))
	}
	relativeCommand := spec.Command != "" && !filepath.IsAbs(spec.Command) && filepath.Base(spec.Command) != spec.Command
	if spec.Cwd != "" || relativeCommand || slices.ContainsFunc(spec.Args, isRelative) {
		spec.Cwd, err = absolute(spec.Cwd)
	}
	if relativeCommand {
		spec.Command = filepath.Join(spec.Cwd, spec.Command)
	}
	return err
}
